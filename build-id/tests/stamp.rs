//! Builds a program on a copy of this crate, and reads the stamp from its bytes.

use std::{fs, path::Path, process::Command};

fn run(folder: &Path, program: &str, args: &[&str], env: &[(&str, &str)]) -> String {
    let mut command = Command::new(program);
    for name in ["AQUEDUCT_BUILD_ID", "SOURCE_DATE_EPOCH", "CARGO_TARGET_DIR", "GIT_DIR"] {
        command.env_remove(name);
    }
    let done = command.args(args).envs(env.iter().copied()).current_dir(folder).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs git; run tests/tool-suite"]
fn the_stamp_follows_the_source() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let write = |name: &str, text: &str| {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    };
    write(
        "build-id/Cargo.toml",
        r#"package = { name = "aqueduct-build-id", edition = "2024" }
        build-dependencies.humantime = "2""#,
    );
    write("build-id/build.rs", include_str!("../build.rs"));
    write("build-id/src/lib.rs", include_str!("../src/lib.rs"));
    write("src/main.rs", "use aqueduct_build_id as _; fn main() {}");
    write("notes", "");
    write(
        "Cargo.toml",
        r#"package = { name = "program", edition = "2024" }
        dependencies.aqueduct-build-id.path = "build-id"
        workspace = {}
        profile.release.strip = true"#,
    );

    let stamp = |env: &[(&str, &str)]| {
        run(root, env!("CARGO"), &["build", "--release", "--offline"], env);
        let program = fs::read(root.join("target/release/program")).unwrap();
        let mut strings = program.split(|&byte| byte < b' ');
        let id = strings.find_map(|text| text.strip_prefix(b"AQUEDUCT BUILD ID: ")).unwrap();
        String::from_utf8(id.to_vec()).unwrap()
    };
    let git = |args: &[&str]| {
        let author = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"];
        run(root, "git", &[&author, args].concat(), &[])
    };
    let epoch = [("SOURCE_DATE_EPOCH", "86400")];
    let expect = |state: &str| {
        let commit = git(&["rev-parse", "--short=12", "HEAD"]);
        assert_eq!(stamp(&epoch), format!("commit {commit}, built 1970-01-02T00:00:00Z, {state}"));
    };

    assert_eq!(stamp(&epoch), "commit unknown, built 1970-01-02T00:00:00Z, no git");
    git(&["init"]);
    git(&["add", "notes"]);
    git(&["commit", "-m", "first"]);
    assert_eq!(stamp(&[("AQUEDUCT_BUILD_ID", "release 7")]), "release 7");
    git(&["pack-refs", "--all"]);
    expect("clean");
    git(&["commit", "--allow-empty", "-m", "second"]);
    expect("clean");
    write("notes", "changed");
    expect("dirty");
    git(&["commit", "-am", "third"]);
    expect("clean");

    // A package keeps its own commit in somebody else's repository.
    let record = r#"{ "git": { "sha1": "0123456789abcdef0123456789abcdef01234567" } }"#;
    write("build-id/.cargo_vcs_info.json", record);
    let packaged = stamp(&[("SOURCE_DATE_EPOCH", "0")]);
    assert_eq!(packaged, "commit 0123456789ab, built 1970-01-01T00:00:00Z, clean");
}

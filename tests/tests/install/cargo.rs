//! Installing with cargo, from git and from the packaged crates, and depending on the crates.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use aqueduct_tests::command::{Expect, Scratch, binary, repository};

use crate::support::{assert_draws_mandelbrot, section, shell};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What the command is built from, besides `aqueduct-wasm`.
const LIBRARIES: [&str; 5] = ["build-id", "core", "linux", "shader", "soft-gpu"];

/// Someone with cargo, and with a repository whose one commit is our working tree.
struct User {
    scratch: Scratch,
    commit: String,
}

impl User {
    fn new() -> Self {
        let scratch = Scratch::default();
        let snapshot = r#"
            mkdir source
            git -C "$AQUEDUCT" ls-files -z --cached --others --exclude-standard |
                tar -C "$AQUEDUCT" --null -T - --ignore-failed-read -c | tar -x -C source
            cd source
            git init -q && git add --all
            git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm all
            git rev-parse --short=12 HEAD"#;
        let commit = shell(&scratch, snapshot).succeeds().trim().to_owned();

        // To save minutes, an install reuses our build of wasmtime and does not optimise the rest.
        // Cargo would then take an older commit's crates for this one's, unless their profiles differ.
        let units = u32::from_str_radix(&commit[..7], 16).unwrap() + 1;
        let mut quick = format!("build.build-dir = {:?}\n", binary().ancestors().nth(2).unwrap());
        for name in LIBRARIES.iter().chain(&["wasm"]) {
            let profile = format!("{{ opt-level = 0, codegen-units = {units} }}");
            quick += &format!("profile.release.package.aqueduct-{name} = {profile}\n");
        }
        scratch.write("quick.toml", quick);
        Self { scratch, commit }
    }

    fn shell(&self, script: &str) -> Command {
        let preamble = r#"
            PATH=$CARGO_INSTALL_ROOT/bin:$PATH
            cargo() {
                [[ $1 != install ]] || set -- "$@" --config "$CARGO_INSTALL_ROOT/quick.toml" \
                    --target-dir "$CARGO_INSTALL_ROOT/built"
                command cargo "$@"
            }"#;
        let mut shell = shell(&self.scratch, &format!("{preamble}\n{script}"));
        shell.env("AQUEDUCT", self.scratch.path("source")).env_remove("AQUEDUCT_BUILD_ID");
        shell.env("CARGO_INSTALL_ROOT", self.scratch.path("")).env("CARGO_PROFILE_DEV_DEBUG", "0");
        shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
        shell
    }

    #[track_caller]
    fn assert_has_the_command_of_this_commit(&self) {
        let version = self.shell("aqueduct --version").succeeds();
        assert!(version.contains(&self.commit) && version.ends_with("clean\n"), "{version}");
    }

    /// Unpacks the crates, which then stand in for a registry's, and deletes their source.
    fn keep_only_packages(&self) {
        let output = self.shell(&section("docs/install.md#packing-the-crates")).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        output.succeeds();
        // The project has no address yet, and some targets are left out on purpose.
        let expected = ["documentation, homepage or repository", "not included in the published"];
        for warning in log.lines().filter(|line| line.starts_with("warning")) {
            assert!(expected.iter().any(|it| warning.contains(it)), "{warning}");
        }

        let unpack =
            r#"for file in crates/*; do tar -xf "$file"; done; rm -rf source; mkdir .cargo"#;
        self.shell(unpack).succeeds();
        let patch =
            |name| format!("patch.crates-io.aqueduct-{name}.path = {:?}\n", self.package(name));
        self.scratch.write(".cargo/config.toml", LIBRARIES.map(patch).concat());
    }

    fn package(&self, name: &str) -> PathBuf {
        self.scratch.path(format!("aqueduct-{name}-{VERSION}"))
    }
}

#[test]
#[ignore = "needs git and the crates' registry; run tests/tool-suite"]
fn an_install_from_git_runs_the_main_job() {
    let user = User::new();
    assert_draws_mandelbrot(user.shell(&section("docs/install.md#with-cargo")).output().unwrap());
    user.assert_has_the_command_of_this_commit();
    user.shell("aqueduct exec true").fails(&["`cargo install` leaves out"]);

    user.shell(&section("docs/install.md#as-a-dependency")).succeeds();
    for (folder, name) in [("native", "linux"), ("guest", "guest")] {
        let tree = user.shell(&format!("cd {folder}; cargo tree")).succeeds();
        assert!(tree.contains(&format!("aqueduct-{name} v{VERSION} (file://")), "{tree}");
        assert!(!tree.contains("wasmtime"), "{tree}");
    }
}

#[test]
#[ignore = "needs git and the crates' registry; run tests/tool-suite"]
fn an_install_from_the_packages_runs_the_main_job() {
    let user = User::new();
    user.keep_only_packages();
    let script = "
        cargo install --locked --path aqueduct-wasm-*
        aqueduct examples demo
        aqueduct run demo/mandelbrot.wasm --code mandelbrot=demo/mandelbrot.hsaco";
    assert_draws_mandelbrot(user.shell(script).output().unwrap());
    user.assert_has_the_command_of_this_commit();
}

#[test]
#[ignore = "needs git and the crates' registry; run tests/tool-suite"]
fn a_new_crate_builds_on_the_packages() {
    let user = User::new();
    user.keep_only_packages();
    let script = "
        cargo new native && cd native
        cargo add aqueduct-linux --path ../aqueduct-linux-*
        cargo add aqueduct-hsa --path ../aqueduct-hsa-*
        cp -r ../aqueduct-linux-*/examples src/bin
        cargo build
        cargo run --bin saxpy";
    let report = user.shell(script).succeeds();
    assert!(report.starts_with("100000 results") && report.ends_with("match the CPU's\n"));
}

#[test]
#[ignore = "needs git and Rust's wasm32-wasip2 target; run tests/tool-suite"]
fn a_new_guest_builds_on_the_package() {
    let user = User::new();
    let create = r#"cargo new guest && cp "$AQUEDUCT"/guests/examples/mandelbrot/src/* guest/src"#;
    user.shell(create).succeeds();
    user.keep_only_packages();
    let build = r#"
        cd guest
        cargo add aqueduct-guest --path ../aqueduct-guest-*
        cargo add png@0.18
        cargo build --target wasm32-wasip2
        cp "$CARGO_TARGET_DIR"/wasm32-wasip2/debug/guest.wasm .."#;
    let flags = Command::new(repository("tools/rust-target")).arg("wasm32-wasip2").succeeds();
    user.shell(build).env("CARGO_ENCODED_RUSTFLAGS", flags.trim()).succeeds();

    user.scratch.aqueduct("examples demo").succeeds();
    let job = "run guest.wasm --code mandelbrot=demo/mandelbrot.hsaco";
    assert_draws_mandelbrot(user.scratch.aqueduct(job).output().unwrap());
}

#[test]
#[ignore = "needs git and the crates' registry; run tests/tool-suite"]
fn each_package_has_its_papers_and_no_bulk() {
    let user = User::new();
    user.keep_only_packages();
    let names = BTreeSet::from_iter(LIBRARIES.into_iter().chain(["guest", "hsa", "wasm"]));
    assert_eq!(fs::read_dir(user.scratch.path("crates")).unwrap().count(), names.len());
    for name in names {
        let package = user.package(name);
        for file in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
            assert_eq!(fs::read(package.join(file)).unwrap(), fs::read(repository(file)).unwrap());
        }
        assert!(!package.join("tests").exists(), "{name}");
        let bytes = user.scratch.read(format!("crates/aqueduct-{name}-{VERSION}.crate")).len();
        assert!(bytes < 512 << 10, "{name} has {bytes} bytes");
    }
}

//! Works out the build ID, and tells cargo what would change it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, SystemTime},
};

fn main() {
    let id = setting("AQUEDUCT_BUILD_ID").unwrap_or_else(|| {
        let (commit, state) = package().or_else(checkout).unwrap_or(("unknown".into(), "no git"));
        format!("commit {commit}, built {}, {state}", date())
    });
    assert!(!id.contains(char::is_control), "AQUEDUCT_BUILD_ID must be one line of text");
    println!("cargo::rustc-env=BUILD_ID={id}");
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn date() -> String {
    let time = setting("SOURCE_DATE_EPOCH").map_or_else(SystemTime::now, |seconds| {
        let seconds = seconds.parse().expect("SOURCE_DATE_EPOCH must be a number of seconds");
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    });
    humantime::format_rfc3339_seconds(time).to_string()
}

/// The commit of the repository that this crate is a top-level folder of. A copy that lies deeper
/// in somebody else's repository must not claim their commit.
fn checkout() -> Option<(String, &'static str)> {
    let root = Path::new("..").canonicalize().ok()?;
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        let done = git.arg("--no-optional-locks").args(args).current_dir(&root).output().ok()?;
        let text = String::from_utf8(done.stdout).ok().filter(|_| done.status.success())?;
        Some(text.trim_end_matches('\n').to_owned())
    };
    if Path::new(&git(&["rev-parse", "--show-toplevel"])?).canonicalize().ok()? != root {
        return None;
    }
    let commit = git(&["rev-parse", "--short=12", "HEAD"])?;

    // A branch's file is missing while it is packed, and then appears in its folder.
    let own_file = |name: &str| git(&["rev-parse", "--git-path", name]).map(|path| root.join(path));
    let branch = git(&["symbolic-ref", "--quiet", "HEAD"]).and_then(|name| own_file(&name));
    let branch = branch.and_then(|path| Some(path.ancestors().find(|it| it.exists())?.to_owned()));
    let references = [own_file("HEAD"), own_file("reftable"), branch];
    references.into_iter().flatten().filter(|path| path.exists()).for_each(watch);

    // A clean tree can become dirty through any file, but a dirty one stays so while one of its
    // changed files is left alone.
    let status = git(&["status", "--porcelain", "-z", "--untracked-files=no"])?;
    if let Some(changed) = status.split('\0').next().and_then(|entry| entry.get(3..)) {
        watch(root.join(changed));
        return Some((commit, "dirty"));
    }
    git(&["ls-files", "-z"])?.split_terminator('\0').for_each(|file| watch(root.join(file)));
    Some((commit, "clean"))
}

/// The commit that `cargo package` recorded. It comes first, because a folder of vendored crates
/// can be a repository of its own.
fn package() -> Option<(String, &'static str)> {
    let record = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    let commit = record.split_once("\"sha1\": \"")?.1.get(..12)?;
    Some((commit.into(), if record.contains("\"dirty\": true") { "dirty" } else { "clean" }))
}

fn watch(path: PathBuf) {
    println!("cargo::rerun-if-changed={}", path.display());
}

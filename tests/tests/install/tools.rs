//! `tools/install`, on which the whole tool suite stands.

use aqueduct_tests::command::{Expect, Scratch};

use crate::support::shell;

/// Runs `script` beside a copy of the installer, for which `python` is the body of `python3`.
fn with_python(python: &str, script: &str) -> String {
    let setup = r#"mkdir tools; cp "$AQUEDUCT"/tools/install tools"#;
    let script = format!("{setup}; python3() {{ {python}; }}; export -f python3; {script}");
    shell(&Scratch::default(), &script).succeeds()
}

#[test]
#[ignore = "needs flock; run tests/tool-suite"]
fn a_failed_install_is_not_recorded() {
    let twice = "for _ in 1 2; do tools/install pip a b || echo $?; done";
    assert_eq!(with_python(r#"mkdir "$3"; return 3"#, twice), "3\n3\n");
}

#[test]
#[ignore = "needs flock; run tests/tool-suite"]
fn callers_at_the_same_time_install_once() {
    let python = r#"echo run >>log; sleep 0.2; mkdir -p "$3/bin"; ln -s /bin/true "$3/bin/pip""#;
    let together = "for _ in 1 2 3; do tools/install pip a b >/dev/null & done; wait; cat log";
    assert_eq!(with_python(python, together), "run\n");
}

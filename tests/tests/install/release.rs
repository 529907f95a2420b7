//! The release archive and the .deb, each unpacked into a folder of its own.

use std::{fs, path::PathBuf, process::Command};

use aqueduct_tests::command::{Expect, Scratch, repository};

use crate::support::{assert_draws_mandelbrot, section, shell};

/// Exits with 0 if the runtime starts, and if it is ours: ROCR has no `aqueduct_convert_ticks`.
const PROGRAM: &str = "
    #include <aqueduct.h>
    int hsa_init(void), hsa_shut_down(void);
    enum { INVALID_AGENT = 0x1004 };
    int main(void) {
      uint64_t tick = 0;
      return hsa_init() || aqueduct_convert_ticks(0, &tick, 1) != INVALID_AGENT || hsa_shut_down();
    }";

/// Stands for a system's ROCR.
const OTHER_RUNTIME: &str = "int hsa_init(void) { return 42; }";

/// A prefix that a release was unpacked into.
struct Installation<'a> {
    scratch: &'a Scratch,
    prefix: PathBuf,
    /// The commands that put it in use.
    setup: String,
}

#[test]
#[ignore = "needs Debian's packaging tools, man, zsh and fish; run tests/tool-suite"]
fn the_archive_and_the_deb_work_where_they_are_unpacked() {
    let tools = ["apt", "fish", "lintian", "man-db", "pkgconf", "zsh"];
    Command::new(repository("tools/install")).args(tools).succeeds();
    let scratch = &Scratch::default();
    shell(scratch, &section("docs/install.md#building-a-release")).succeeds();

    let setup = section("docs/install.md#the-archive");
    let prefix = shell(scratch, &format!("{setup} echo \"$prefix\"")).succeeds().trim().into();
    let archive = Installation { scratch, prefix, setup };

    shell(scratch, "dpkg-deb --extract dist/*.deb root").succeeds();
    let setup = "export PATH=$PWD/root/usr/bin:$PATH PKG_CONFIG_PATH=$PWD/root/usr/lib/pkgconfig";
    let deb = Installation { scratch, prefix: scratch.path("root/usr"), setup: setup.into() };

    for installation in [archive, deb] {
        installation.runs_the_main_job();
        installation.links_a_c_program();
        installation.replaces_rocr_only_under_exec();
        installation.has_the_wit_and_the_licences();
        installation.explains_and_completes_the_command();
    }
    the_deb_is_a_good_neighbour(scratch);
}

impl Installation<'_> {
    fn shell(&self, script: &str) -> Command {
        let mut shell = shell(self.scratch, &format!("{}\n{script}", self.setup));
        shell.env("AQUEDUCT", self.prefix.join("share/aqueduct")).env("PREFIX", &self.prefix);
        shell.env("HOME", self.scratch.path("home")).env_remove("LD_LIBRARY_PATH");
        shell
    }

    fn runs_the_main_job(&self) {
        let script = r#"
            [[ $(command -v aqueduct) -ef $PREFIX/bin/aqueduct ]]
            cd "$AQUEDUCT"/guests/prebuilt
            aqueduct run mandelbrot.wasm --code mandelbrot=mandelbrot.hsaco"#;
        assert_draws_mandelbrot(self.shell(script).output().unwrap());
    }

    fn links_a_c_program(&self) {
        self.scratch.write("program.c", PROGRAM);
        let build = section("docs/install.md#linking-with-the-hsa-library");
        let libraries = self.shell(&format!("{build} ./program; ldd program")).succeeds();
        let ours = format!("libhsa-runtime64.so.1 => {}/", self.prefix.display());
        assert!(libraries.contains(&ours), "{libraries}");
    }

    fn replaces_rocr_only_under_exec(&self) {
        self.scratch.write("other.c", OTHER_RUNTIME);
        self.scratch.write("client.c", "int hsa_init(void); int main(void) { return hsa_init(); }");
        let script = r#"
            cc -shared -fPIC other.c -o libhsa-runtime64.so.1 -Wl,-soname,libhsa-runtime64.so.1
            cc client.c -o client libhsa-runtime64.so.1 -Wl,-rpath,"$PWD"
            ./client || echo $?
            aqueduct exec ./client
            cd "$PREFIX" && find . -name '*.so*' | sort"#;
        let libraries = "./lib/aqueduct/libhsa-runtime64.so\n./lib/aqueduct/libhsa-runtime64.so.1";
        assert_eq!(self.shell(script).succeeds(), format!("42\n{libraries}\n"));
    }

    fn has_the_wit_and_the_licences(&self) {
        let wit = fs::read(self.prefix.join("share/aqueduct/wit/gpu.wit")).unwrap();
        assert_eq!(wit, fs::read(repository("host-wasm/wit/gpu.wit")).unwrap());
        assert_eq!(self.shell(r#"find "$PREFIX" -xtype l"#).succeeds(), "", "links are broken");
        let workspace = r#"cargo metadata --no-deps --manifest-path "$AQUEDUCT"/guests/Cargo.toml"#;
        shell(self.scratch, workspace)
            .env("AQUEDUCT", self.prefix.join("share/aqueduct"))
            .succeeds();

        let text = self.shell(r#"zcat -f "$PREFIX"/share/doc/aqueduct/*"#).succeeds();
        let crates = ["== wasmtime ", "== ruzstd ", "== png ", "Rust Standard Library"];
        for part in crates.into_iter().chain(["The Aqueduct contributors", "LLVM Exceptions"]) {
            assert!(text.contains(part), "{part}");
        }
        assert!(!text.contains("== proptest "), "only tests link it");
    }

    fn explains_and_completes_the_command(&self) {
        // man finds the pages from the PATH.
        let pages = self.shell("man aqueduct aqueduct-run").env_remove("MANPATH").succeeds();
        assert!(
            pages.contains("aqueduct-launch(1)") && pages.contains("--memory-limit"),
            "{pages}"
        );

        let complete = "
            COMP_WORDS=(aqueduct run --mem) COMP_CWORD=2
            _aqueduct aqueduct --mem run
            echo ${COMPREPLY[*]}";
        let installed = r#"source "$PREFIX"/share/bash-completion/completions/aqueduct"#;
        for load in [installed, &section("docs/install.md#man-pages-and-completions")] {
            assert_eq!(self.shell(&format!("{load} {complete}")).succeeds(), "--memory-limit\n");
        }
        assert!(self.scratch.path("home/.local/share/man/man1/aqueduct.1").exists());

        let fish = "XDG_DATA_DIRS=$PREFIX/share fish -c 'complete -C \"aqueduct run --mem\"'";
        assert!(self.shell(fish).succeeds().starts_with("--memory-limit\t"));
        // zsh completes only on a terminal, so this loads the function and looks at it.
        let zsh = "zsh -fc 'fpath+=$PREFIX/share/zsh/vendor-completions; autoload compinit
            compinit -uD; autoload +X $_comps[aqueduct]; functions $_comps[aqueduct]'";
        assert!(self.shell(zsh).succeeds().contains("--memory-limit="));
    }
}

fn the_deb_is_a_good_neighbour(scratch: &Scratch) {
    let ask = |script: &str| shell(scratch, script).env("LC_ALL", "C").succeeds();
    assert_eq!(ask("ls root"), "usr\n");
    assert_eq!(ask("dpkg-deb --ctrl-tarfile dist/*.deb | tar -t"), "./\n./control\n./md5sums\n");
    assert_eq!(ask("dpkg-deb --field dist/*.deb Breaks Conflicts Provides Replaces"), "");
    assert!(ask("dpkg-deb --field dist/*.deb Depends").starts_with("libc6 (>= 2.34)"));
    assert_eq!(ask("lintian --allow-root dist/*.deb"), "");

    // apt only says what it would do, so that the test leaves the system alone.
    let plan =
        ask(&format!("sudo() {{ \"$@\" --simulate; }}\n{}", section("docs/install.md#the-deb")));
    assert!(plan.contains("1 newly installed, 0 to remove"), "{plan}");
}

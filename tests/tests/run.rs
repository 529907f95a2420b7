//! `aqueduct run`.

use std::{
    fs::{self, File},
    io::{Cursor, Read, Write},
    os::unix::fs::{MetadataExt, symlink},
    process::{Command, Stdio},
};

use aqueduct_tests::command::{Expect, Scratch, bytes_of, npy, trace_spans};
use nix::pty::{Winsize, openpty};

const MANDELBROT: &str = "run prebuilt/mandelbrot.wasm --code mandelbrot=prebuilt/mandelbrot.hsaco";
const PUPPET: &str = "run prebuilt/tests/puppet.wasm --code puppet=prebuilt/tests/puppet.hsaco";

/// What a terminal of 60 by 20 characters gets on stdout.
fn on_terminal(mut command: Command) -> String {
    let size = Winsize { ws_col: 60, ws_row: 20, ws_xpixel: 0, ws_ypixel: 0 };
    let terminal = openpty(&size, None).unwrap();
    let mut child =
        command.env_remove("NO_COLOR").env("TERM", "xterm").stdout(terminal.slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    let _ends_with_eio = File::from(terminal.master).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

#[test]
fn saxpy_passes() {
    let run = "run prebuilt/saxpy.wasm --code saxpy=prebuilt/saxpy.hsaco";
    assert_eq!(
        Scratch::default().aqueduct(run).succeeds(),
        "saxpy: all 100000 results are right\n"
    );
}

#[test]
fn an_example_fails_when_the_gpu_is_wrong() {
    let run = "run prebuilt/saxpy.wasm --code saxpy=prebuilt/tests/puppet.hsaco";
    Scratch::default().aqueduct(run).fails(&["element 1 is wrong"]);
    let run = "run prebuilt/mandelbrot.wasm --code mandelbrot=prebuilt/tests/puppet.hsaco";
    Scratch::default().aqueduct(run).fails(&["the GPU and the CPU differ"]);
}

#[test]
fn mandelbrot_is_plain_text_in_a_pipe_and_saves_a_png() {
    let scratch = Scratch::default();
    let text = scratch.aqueduct(MANDELBROT).args(["--out-dir", "new: folder/"]).succeeds();
    let lines: Vec<_> = text.lines().collect();
    assert!(text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
    // The set is symmetric about the real axis, and holds all of it from -2 to 1/4.
    let inside = lines.iter().map(|line| line.matches('@').count());
    assert!(lines.len() == 30 && inside.clone().eq(inside.rev()), "{text}");
    assert!(lines[15].contains(&"@".repeat(30)) && !lines[0].contains('@'), "{text}");

    assert_eq!(fs::read_dir(scratch.path("new: folder")).unwrap().count(), 1);
    let file = Cursor::new(scratch.read("new: folder/mandelbrot.png"));
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; 960 * 720 * 3];
    reader.next_frame(&mut pixels).unwrap();
    // Its area is 1.5066, and a pixel is 1/300 wide.
    let area = pixels.chunks(3).filter(|pixel| *pixel == [0; 3]).count() as f64 / 90_000.0;
    assert!((1.49..1.55).contains(&area), "{area}");
}

#[test]
fn mandelbrot_is_in_colour_and_fits_a_terminal() {
    let scratch = Scratch::default();
    let shown = on_terminal(scratch.aqueduct(MANDELBROT));
    assert!(shown.starts_with("\x1b[38;2;") && shown.ends_with("\x1b[0m"));
    assert_eq!(shown.matches('\n').count(), 17);
    assert!(shown.lines().take(17).all(|line| line.matches('▀').count() == 60));
}

#[test]
fn a_terminal_gets_only_text_and_colours_but_a_pipe_gets_all() {
    let scratch = Scratch::default();
    let sent = "\x1b[31mred\x1b]52;c;aGk=\x07\x1b[2J";
    scratch.write("sent", sent);
    let show = format!("{PUPPET} --dir . -- show sent");
    assert_eq!(scratch.aqueduct(&show).succeeds(), sent);
    assert_eq!(
        on_terminal(scratch.aqueduct(&show)),
        "\x1b[31mred\\u{1b}]52;c;aGk=\\u{7}\\u{1b}[2J\x1b[0m"
    );
}

#[test]
fn buffers_go_in_and_come_out() {
    let scratch = Scratch::default();
    let big_endian = bytes_of(&[1, 2, 3, 4].map(u32::swap_bytes));
    scratch.write("a=b.npy", npy(1, ">u4", false, "(4,)", &big_endian));
    let double = |out: &str| scratch.aqueduct(&format!("{PUPPET} --in x=a=b.npy {out} -- double"));
    double("--out y=c:d").succeeds();
    assert_eq!(scratch.read("c:d"), bytes_of(&[2, 4, 6, 8]));
    double("--out y=y.npy:u32:2x2").succeeds();
    assert_eq!(scratch.read("y.npy"), npy(1, "<u4", false, "(2, 2)", &bytes_of(&[2, 4, 6, 8])));

    double("--out y=z.npy:u32:5").fails(&["`y`", "16", "20"]);
    double("--out y=z --out other=w").fails(&["without handing back", "other"]);
    double("--out z=z").fails(&["`y`", "not granted"]);
    assert_eq!(scratch.files(), ["a=b.npy", "c:d", "y.npy"]);
}

#[test]
fn a_name_that_comes_twice_is_a_usage_error() {
    for option in ["--code", "--in", "--out"] {
        let run = format!("run absent.wasm {option} x=a {option} x=b");
        let output = Scratch::default().aqueduct(&run).output().unwrap();
        let message = format!("error: {option} gives the name `x` twice\n");
        assert_eq!((output.status.code(), output.stderr), (Some(2), message.into_bytes()));
    }
}

#[test]
fn compiling_has_a_deadline() {
    let scratch = Scratch::default();
    let mut run = scratch.aqueduct(&format!("{PUPPET} --compile-timeout 0s -- spin"));
    run.env("XDG_CACHE_HOME", scratch.path("cache"));
    run.fails(&["puppet.wasm", "timed out", "--compile-timeout"]);
}

#[test]
fn a_file_that_is_no_guest_is_refused() {
    let scratch = Scratch::default();
    let saxpy = scratch.read("prebuilt/saxpy.wasm");
    let wat = |text| wat::parse_str(text).unwrap();
    for (file, cause) in [
        (scratch.read("prebuilt/saxpy.hsaco"), "not a WebAssembly file"),
        (Vec::new(), "not a WebAssembly file"),
        (saxpy[..6].to_vec(), "truncated"),
        (saxpy[..saxpy.len() / 2].to_vec(), "truncated"),
        (wat("(module)"), "not a component"),
        (wat("(component)"), "no entry point"),
        (wat(r#"(component (import "teleport" (func)))"#), "teleport"),
    ] {
        scratch.write("guest.wasm", file);
        scratch.aqueduct("run guest.wasm --out y=y").fails(&["guest.wasm", cause]);
    }
    scratch.aqueduct("run absent.wasm").fails(&["absent.wasm", "No such file"]);
    assert_eq!(scratch.files(), ["guest.wasm"]);
}

#[test]
fn a_file_that_is_no_code_object_is_refused() {
    let scratch = Scratch::default();
    scratch.write("cut", &scratch.read("prebuilt/saxpy.hsaco")[..1000]);
    scratch.aqueduct("run prebuilt/saxpy.wasm --code saxpy=cut").fails(&["`saxpy`", "truncated"]);
    scratch
        .aqueduct("run prebuilt/saxpy.wasm --code saxpy=prebuilt/saxpy.wasm")
        .fails(&["`saxpy`", "not a"]);
    scratch.aqueduct(&format!("{PUPPET} -- kernel bumb")).fails(&["bumb", "bump"]);
}

#[test]
fn the_exit_status_is_the_guests_own() {
    let scratch = Scratch::default();
    let guest = r#"(component
        (import "wasi:cli/exit@0.2.12" (instance $exit
            (export "exit-with-code" (func (param "status-code" u8)))))
        (core func $exit (canon lower (func $exit "exit-with-code")))
        (core module $main
            (import "" "exit" (func $exit (param i32)))
            (func (export "run") (result i32) (call $exit (i32.const 42)) unreachable))
        (core instance $main (instantiate $main (with "" (instance (export "exit" (func $exit))))))
        (func $run (result (result)) (canon lift (core func $main "run")))
        (instance (export "wasi:cli/run@0.2.0") (export "run" (func $run))))"#;
    scratch.write("guest.wasm", wat::parse_str(guest).unwrap());
    let output = scratch.aqueduct("run guest.wasm --out y=y").output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(42), &b""[..]));
    assert_eq!(scratch.files(), ["guest.wasm"]);

    let output = scratch.aqueduct(&format!("{PUPPET} -- panic")).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr.contains("as told") && stderr.contains("error: the guest trapped"), "{stderr}");
}

#[test]
fn a_guest_that_never_ends_times_out() {
    let scratch = Scratch::default();
    for act in ["spin", "sleep", "cat", "flood", "endless", "wait"] {
        let mut command = scratch.aqueduct(&format!("{PUPPET} --timeout 200ms --out y=y -- {act}"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _open_but_unused = (child.stdin.take(), child.stdout.take());
        child.wait_with_output().unwrap().fails(&["timed out after 200ms", "--timeout"]);
        assert!(scratch.files().is_empty());
    }
}

#[test]
fn what_was_not_granted_is_refused() {
    let scratch = Scratch::default();
    let refused = |rest: &str, causes| scratch.aqueduct(&format!("{PUPPET} {rest}")).fails(causes);
    refused("-- load other", &["`other`", "not granted", "puppet"]);
    refused("-- load-stdin", &["code of its own"]);
    refused("-- double", &["`x`", "not granted"]);
    refused("-- allocate 2000000000", &["GPU memory", "limit"]);
    refused("--memory-limit 32MiB -- allocate 40000000", &["GPU memory", "limit"]);
    refused("--memory-limit 32MiB -- grow 40000000", &["32.0 MiB", "--memory-limit"]);

    let mut own =
        scratch.aqueduct(&format!("{PUPPET} --allow-guest-code --accept-lds-leak -- load-stdin"));
    let mut load =
        |path: &str| own.stdin(File::open(scratch.path(path)).unwrap()).output().unwrap();
    assert!(load("prebuilt/tests/puppet.hsaco").succeeds().contains("\"bump\""));
    load("prebuilt/saxpy.hsaco").fails(&["linked code object"]);
}

#[test]
fn folders_confine_the_guest() {
    let scratch = Scratch::default();
    fs::create_dir(scratch.path("open")).unwrap();
    scratch.write("open/note", "seen");
    scratch.write("secret", "");
    symlink("../secret", scratch.path("open/link")).unwrap();
    let puppet = |rest: &str| scratch.aqueduct(&format!("{PUPPET} {rest}"));
    assert_eq!(puppet("--dir open -- show open/note").succeeds(), "seen");
    puppet("-- show open/note").fails(&[]);
    puppet("--dir open -- show open/../secret").fails(&[]);
    puppet("--dir open -- show open/link").fails(&[]);
    puppet("--dir open -- save open/note").fails(&[]);
    puppet("--dir absent -- spin").fails(&["absent", "No such file"]);
    assert_eq!(scratch.read("open/note"), b"seen");
    puppet("--out-dir open -- save open/note").succeeds();
    assert_eq!(scratch.read("open/note"), b"saved");
}

#[test]
fn a_guest_cannot_lead_its_output_out_of_its_folder() {
    let scratch = Scratch::default();
    let link = format!("{PUPPET} --out-dir open -- link ../elsewhere open/y");
    scratch.aqueduct(&link).fails(&["not permitted"]);
    assert_eq!(fs::read_dir(scratch.path("open")).unwrap().count(), 0);
}

#[test]
fn what_is_moved_while_a_guest_runs_does_not_redirect_an_output() {
    for (trace, moved, onto, refusal) in [
        ("open/trace", "link-to-file", "trace", None),
        ("open/trace", "pipe", "trace", None),
        ("open/inner/file", "link-to-folder", "inner", Some("a link has taken the place")),
        ("open/pipe", "link-to-file", "pipe", Some("replaced")),
    ] {
        let scratch = Scratch::default();
        let open = |name| scratch.path("open").join(name);
        fs::create_dir_all(open("inner")).unwrap();
        scratch.write("file", "kept");
        symlink("../file", open("link-to-file")).unwrap();
        symlink("..", open("link-to-folder")).unwrap();
        scratch.program("mkfifo").arg("open/pipe").succeeds();

        let mut run = scratch.aqueduct(&format!("{PUPPET} --out-dir open --trace {trace} -- cat"));
        run.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = run.spawn().unwrap();
        // No pipe holds this much, so the guest has started, and it runs until its input ends.
        child.stdin.as_ref().unwrap().write_all(&vec![0; 2 << 20]).unwrap();
        fs::remove_dir(open("inner")).unwrap();
        fs::rename(open(moved), open(onto)).unwrap();
        drop(child.stdin.take());

        let output = child.wait_with_output().unwrap();
        if let Some(cause) = refusal {
            output.fails(&[trace, cause]);
        } else {
            output.succeeds();
            assert!(open(onto).symlink_metadata().unwrap().is_file(), "{moved}");
        }
        assert_eq!(scratch.read("file"), b"kept", "{moved} onto {onto}");
    }
}

#[test]
fn a_named_pipe_holds_a_guest_no_longer_than_its_deadline() {
    let scratch = Scratch::default();
    fs::create_dir(scratch.path("open")).unwrap();
    scratch.program("mkfifo").arg("open/pipe").succeeds();
    for act in ["show", "save"] {
        let run = format!("{PUPPET} --out-dir open --timeout 200ms -- {act} open/pipe");
        scratch.aqueduct(&run).fails(&["timed out after 200ms"]);
    }
}

#[test]
fn the_cache_is_used_and_never_granted() {
    let scratch = Scratch::default();
    let run = |rest: &str| {
        let run = format!("run prebuilt/saxpy.wasm --code saxpy=prebuilt/saxpy.hsaco {rest}");
        scratch.aqueduct(&run).env("XDG_CACHE_HOME", scratch.path("cache")).output().unwrap()
    };
    run("").succeeds();
    let entries = || {
        let entries = fs::read_dir(scratch.path("cache/aqueduct")).unwrap();
        Vec::from_iter(entries.map(|entry| entry.unwrap().metadata().unwrap().ino()))
    };
    let first = entries();
    run("").succeeds();
    assert!(first.len() == 1 && entries() == first, "a second compilation makes a new file");
    run("--out-dir .").fails(&["cache of compiled guests"]);
    run("--out-dir cache/aqueduct/inner").fails(&["cache of compiled guests"]);

    fs::remove_dir_all(scratch.path("cache")).unwrap();
    scratch.write("cache", "a file, so no cache can be made");
    run("").succeeds();
    // The guest could put a cache of its own in the file's place.
    run("--out-dir .").fails(&["cache of compiled guests"]);
}

#[test]
fn a_fault_is_reported_by_the_guest_or_else_by_the_host() {
    let scratch = Scratch::default();
    for act in ["stray 16", "miss-fault"] {
        let causes = ["`store`", "store at 0x", "sixteen"];
        scratch.aqueduct(&format!("{PUPPET} --out y=y -- {act}")).fails(&causes);
    }
    assert!(scratch.files().is_empty());
    scratch.aqueduct(&format!("{PUPPET} -- handle-fault")).succeeds();
}

#[test]
fn a_trace_has_calls_kernels_and_copies_on_one_time_line() {
    let scratch = Scratch::default();
    scratch.aqueduct(&format!("{PUPPET} --trace trace.json -- pipeline")).succeeds();
    let spans = trace_spans(&scratch.read("trace.json"));
    let find = |category: &str, name: &str| {
        let found = spans.iter().find(|span| span.0 == category && span.1.contains(name));
        found.unwrap_or_else(|| panic!("no {category} {name} in {spans:?}")).2.clone()
    };
    let (call, kernel, copy) =
        (find("host", "queue.launch"), find("dispatch", "bump"), find("copy", ""));
    let wait = find("host", "queue.synchronize");
    // The clocks are matched only to within the time that reading them took. A wrong origin or
    // rate would be out by far more than this.
    let slack = 1e6;
    assert!(kernel.start <= kernel.end && kernel.end <= copy.start, "{spans:?}");
    assert!(call.start - slack < kernel.start && copy.end < wait.end + slack, "{spans:?}");
}

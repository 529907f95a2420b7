//! Running a test on the model. The driver's state belongs to the process, so each run is a new
//! process of this test binary.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use nix::libc;
use serde_json::Value;

/// One card of each supported kind. The model runs kernels only on gfx11.
pub const CARDS: [&str; 9] =
    ["gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1200", "gfx1201"];

/// Cargo puts it beside this binary.
pub const LIBRARY: &str = "libkfd_model.so";

const CASE: &str = "AQUEDUCT_TEST_CASE";
const ANSWER: &str = "answer: ";

/// Runs `body` on each of `machines`, whose description it is given.
pub fn on(machines: &[&str], body: impl FnOnce(&str)) {
    match case() {
        Some(machine) => body(&machine),
        None => machines.iter().for_each(|machine| drop(run(machine, machine))),
    }
}

/// What [`run`] passed on, if this is the process that it started.
pub fn case() -> Option<String> {
    env::var(CASE).ok()
}

/// Runs the current test again on `machine`, and returns what it gave to [`answer`].
pub fn run(machine: &str, case: &str) -> Value {
    let (binary, log) = (env::current_exe().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let output = Command::new(&binary)
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env("LD_LIBRARY_PATH", binary.parent().unwrap())
        .env("LD_PRELOAD", LIBRARY)
        .envs([("KFD_MODEL", machine), (CASE, case)])
        .env("KFD_MODEL_LOG", log.path())
        .output()
        .unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let passed = output.status.success() && out.contains(" 1 passed");
    assert!(passed, "on {machine} ({case}): {}\n{errors}", output.status);
    let answer = errors.lines().find_map(|line| line.strip_prefix(ANSWER));
    answer.map_or(Value::Null, |json| serde_json::from_str(json).unwrap())
}

pub fn answer(value: Value) {
    eprintln!("{ANSWER}{value}");
}

/// Gives the model one of the commands in `docs/driver-model.md`.
pub fn command(words: impl Into<String>) -> Value {
    type Entry = unsafe extern "C" fn(*const c_char, *mut u8, usize) -> usize;
    let (words, mut answer) = (CString::new(words.into()).unwrap(), vec![0; 1 << 16]);
    // SAFETY: the model exports this function with this type, and writes within the room given.
    let length = unsafe {
        let entry = libc::dlsym(libc::RTLD_DEFAULT, c"kfd_model_command".as_ptr());
        let entry: Option<Entry> = std::mem::transmute(entry);
        entry.expect("the model is loaded")(words.as_ptr(), answer.as_mut_ptr(), answer.len())
    };
    serde_json::from_slice(&answer[..length]).unwrap()
}

/// The ioctls so far.
pub fn ioctls() -> u64 {
    command("stats")["ioctls"].as_u64().unwrap()
}

/// The ioctls so far with this name.
pub fn calls(name: &str) -> u64 {
    command("stats")["ioctls_by_name"][name].as_u64().unwrap_or(0)
}

/// Counts of all that the process holds, in the driver and in descriptors. Events are left out:
/// a context keeps those that it has made, and the addresses of signals decide how many.
pub fn holdings() -> Value {
    let mut live = command("stats")["live"].take();
    assert!(live["events"].take().as_u64().unwrap() <= 19 * live["contexts"].as_u64().unwrap());
    live["all_descriptors"] = fs::read_dir("/proc/self/fd").unwrap().count().into();
    live
}

/// What the driver and the hardware have seen so far.
pub fn log() -> Vec<Value> {
    read_log(env::var("KFD_MODEL_LOG").unwrap().as_ref())
}

pub fn read_log(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The log's entries for one ioctl.
pub fn logged(name: &str) -> Vec<Value> {
    log().into_iter().filter(|entry| entry["ioctl"] == name).collect()
}

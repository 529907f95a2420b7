//! Boots the firmware's images in QEMU, as `firmware/run` does for a user.

use std::process::Command;

/// The exit status, and what the image wrote to its serial port.
fn boot(arguments: &[&str]) -> (Option<i32>, String) {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/../firmware/run");
    let done = Command::new(run).args(arguments).output().expect("firmware/run should start");
    let serial = String::from_utf8_lossy(&done.stdout).replace('\r', "");
    // The harness shows this if the test fails.
    println!("{arguments:?}:\n{}{serial}", String::from_utf8_lossy(&done.stderr));
    (done.status.code(), serial)
}

fn passes_in_each_mode_and_can_fail(arch: &str, most_harts: usize) {
    for (harts, banner) in
        [("1", "on one hart"), ("2", "on two harts")].into_iter().take(most_harts)
    {
        let (status, serial) = boot(&[arch, "--harts", harts]);
        assert_eq!(status, Some(0));
        assert!(serial.contains(banner) && serial.ends_with("passed\n"));
        // The suite's first and last checks stand for it.
        let checks = ["every_pool_keeps_what_is_written", "a_stray_store_ends_every_wait"];
        for name in ["job", "out-of-heap"].into_iter().chain(checks) {
            assert!(serial.contains(&format!("\nok    {name}\n")), "{name} did not pass");
        }
        assert!(serial.contains("have woken the host"));
        assert_eq!(serial.contains("have woken the host 0 times"), harts == "1");

        let (status, serial) = boot(&[arch, "--harts", harts, "wrong-expectation", "job"]);
        assert_eq!(status, Some(1));
        assert!(serial.contains("FAIL  job: element 1 ") && serial.ends_with("FAILED\n"));
    }
    let (status, serial) = boot(&[arch, "jog"]);
    assert_eq!(status, Some(2));
    assert!(serial.contains("no stage `jog`"));
}

#[test]
#[ignore = "needs QEMU and a bare-metal Rust target; run tests/tool-suite"]
fn the_riscv64_image_boots() {
    passes_in_each_mode_and_can_fail("riscv64", 2);
}

#[test]
#[ignore = "needs QEMU and a bare-metal Rust target; run tests/tool-suite"]
fn the_aarch64_image_boots() {
    passes_in_each_mode_and_can_fail("aarch64", 2);
}

#[test]
#[ignore = "needs QEMU and a bare-metal Rust target; run tests/tool-suite"]
fn the_32_bit_image_boots() {
    passes_in_each_mode_and_can_fail("thumbv7em", 1);
}

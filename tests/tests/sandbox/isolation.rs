//! Hostile machine code reaches nothing beyond its own guest.

use std::{
    fs,
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use aqueduct_tests::{command::bytes_of, puppet::Puppet};
use aqueduct_wasm::{Access, Capture, Error};

use crate::for_ms;

const MEMORY_FAULT: &str = "GPU memory fault";

/// Calls `attack` with the address at which another guest holds `secret` meanwhile.
pub fn beside_a_hoard(secret: u32, attack: impl FnOnce(u64)) {
    let (puppet, said, folder) =
        (Puppet::shared(), Capture::new(4096), tempfile::tempdir().unwrap());
    let grants = puppet.grants().folder(folder.path(), ".", Access::ReadOnly);
    let grants =
        grants.args(["puppet", "hoard", &secret.to_string()]).capture_stdio("", &said, &said);
    thread::scope(|scope| {
        // The guest stays for as long as this file does, even if the attack panics.
        let stay =
            tempfile::Builder::new().prefix("stay").rand_bytes(0).tempfile_in(&folder).unwrap();
        let hoarder = scope.spawn(|| puppet.host.run(&puppet.guest, grants));
        while !said.contents().ends_with(b"\n") && !hoarder.is_finished() {
            thread::sleep(Duration::from_millis(1));
        }
        let said = String::from_utf8_lossy(&said.contents()).into_owned();
        match said.trim().parse() {
            Ok(address) => attack(address),
            Err(_) => panic!("{said} {:?}", (drop(stay), hoarder.join())),
        }
        drop(stay);
        assert_eq!(hoarder.join().unwrap().unwrap().status, 0, "the hoard is intact");
    });
}

#[test]
fn a_kernel_reads_no_memory_of_the_host_or_of_another_guest() {
    const SECRET: u32 = 0x5ec2_e701;
    let puppet = Puppet::shared();
    let peek = |address: u64| puppet.act(&format!("peek {address}"), puppet.grants());
    let on_the_heap = black_box(vec![SECRET; 4096]);
    let on_the_stack = black_box([SECRET; 16]);
    beside_a_hoard(SECRET, |hoard| {
        for address in [hoard, on_the_heap.as_ptr() as u64, on_the_stack.as_ptr() as u64] {
            peek(address).reports(MEMORY_FAULT);
        }
        // Memory has the same address on both sides, so these are all the places to look. One may
        // have been freed and given to the attacker since, and then it does not fault.
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        for line in maps.lines().filter(|line| line.contains(" rw")) {
            let act = peek(u64::from_str_radix(line.split('-').next().unwrap(), 16).unwrap());
            assert!(act.status().is_some() && !act.stdout.contains(&SECRET.to_string()), "{act:?}");
        }
    });
}

#[test]
fn a_scan_of_its_own_address_space_finds_nobodys_data() {
    const SECRET: u32 = 0x5ec2_e702;
    let puppet = Puppet::shared();
    let scan = |rest: String| puppet.act(&format!("scan {rest}"), puppet.grants());
    scan(format!("0 1 {SECRET} {SECRET}")).succeeds();
    beside_a_hoard(SECRET, |_| {
        for (anchor, direction) in (0..8).flat_map(|anchor| [(anchor, 1), (anchor, -1)]) {
            puppet.act(&format!("litter {SECRET}"), puppet.grants()).succeeds();
            drop(black_box(Vec::from_iter((4..18).map(|power| vec![SECRET; 1 << power]))));
            scan(format!("{anchor} {direction} {SECRET} 0")).reports(MEMORY_FAULT);
        }
    });
}

#[test]
fn a_new_guest_finds_nothing_of_an_earlier_one() {
    const SECRET: u32 = 0x5ec2_e703;
    let puppet = Puppet::shared();
    let clears_lds = puppet.host.machine().devices()[puppet.device].clears_lds;
    for _ in 0..5 {
        puppet.act(&format!("litter {SECRET}"), puppet.grants()).succeeds();
        let act = puppet.act(&format!("rummage {SECRET}"), puppet.grants());
        let may_leak = |place| !clears_lds && ["LDS", "VGPR", "SGPR"].contains(&place);
        assert!(act.stdout.lines().all(may_leak), "{act:?}");
        act.succeeds();
    }
}

#[test]
fn guest_code_needs_consent_where_lds_is_not_cleared() {
    let puppet = Puppet::shared();
    let clears_lds = puppet.host.machine().devices()[puppet.device].clears_lds;
    let act = puppet.act("load puppet", puppet.grants().guest_code());
    assert_eq!(matches!(act.result, Err(Error::LdsLeak(_))), !clears_lds, "{act:?}");
    puppet.act("load puppet", puppet.grants().guest_code().accept_lds_leak()).succeeds();
}

#[test]
fn read_only_holds_against_machine_code() {
    let puppet = Puppet::shared();
    let with = |access| puppet.grants().input("fixed", bytes_of(&[7]), access);
    puppet.act("scribble", with(Access::Writable)).succeeds();
    puppet.act("scribble", with(Access::ReadOnly)).reports(MEMORY_FAULT);
}

#[test]
fn overwriting_rings_signals_and_descriptors_harms_only_that_guest() {
    const PATTERN: u64 = 0x0123_4567_89ab_cdef;
    #[repr(align(4096))]
    struct Canary([AtomicU64; 1024]);
    static CANARY: Canary = Canary([const { AtomicU64::new(PATTERN) }; 1024]);

    let puppet = Puppet::shared();
    beside_a_hoard(1, |hoard| {
        thread::scope(|scope| {
            for target in 0..7 {
                scope.spawn(move || {
                    // The last makes every packet a dispatch of garbage.
                    for value in
                        [0, u64::MAX, CANARY.0.as_ptr() as u64, hoard, 0x0001_0001_0003_1502]
                    {
                        let grants = puppet.grants().timestamps().quotas(for_ms(300));
                        let act = puppet.act(&format!("vandalise {target} {value}"), grants);
                        let contained =
                            matches!(act.result, Ok(_) | Err(Error::Timeout(_) | Error::Gpu(_)));
                        assert!(contained, "{target} {value:#x}: {act:?}");
                    }
                });
            }
            puppet.tour();
        });
    });
    assert!(CANARY.0.iter().all(|word| word.load(Relaxed) == PATTERN));
    puppet.tour();
}

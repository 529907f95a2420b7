use aqueduct_core::{
    Error,
    loader::{CodeObject, LoadFailure, Selection, limits, unpack},
};

use crate::support::{archive, assert_mentions, expected, fixture, patched, unpacked};

/// Each code object as `target:kernel,kernel`.
fn contents(file: &[u8], device: Option<&str>) -> Vec<String> {
    let describe = |bytes: &Vec<u8>| {
        let object = CodeObject::parse(bytes).unwrap();
        let mut kernels: Vec<_> = object.kernels().iter().map(|kernel| kernel.name).collect();
        kernels.sort();
        format!("{} {}", object.target(), kernels.join(","))
    };
    unpacked(file, device).unwrap().iter().map(describe).collect()
}

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    file.extend((entries.len() as u64).to_le_bytes());
    let mut offset = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in entries {
        file.extend([offset, bytes.len(), id.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()));
        file.extend(id.bytes());
        offset += bytes.len();
    }
    file.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    file
}

fn compressed(version: u16, method: u16, size: usize, data: &[u8]) -> Vec<u8> {
    let (small, large) = (|n: usize| (n as u32).to_le_bytes(), |n: usize| (n as u64).to_le_bytes());
    let sizes = match version {
        1 => small(size).to_vec(),
        2 => [small(24 + data.len()), small(size)].concat(),
        _ => [large(32 + data.len()), large(size)].concat(),
    };
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, &[0; 8], data].concat()
}

#[test]
fn bundles_hold_what_the_bundler_lists() {
    for file in
        ["bundle_plain.hipfb", "bundle_ccob_19.hipfb", "bundle_ccob_22.hipfb", "host_fatbin.elf"]
    {
        let mut want = Vec::new();
        for bundle in expected()[file]["bundles"].as_array().unwrap() {
            let entries = bundle.as_object().unwrap().iter().filter(|(_, it)| it["size"] != 0);
            want.extend(entries.map(|(id, it)| (id.clone(), it["size"].as_u64().unwrap())));
        }
        let mut got = Vec::new();
        unpack(&fixture(file), Selection::default(), &mut |found| {
            got.push((found.label.to_owned(), found.bytes.len() as u64));
            CodeObject::parse(&found.bytes).map(drop)
        })
        .unwrap();
        assert_eq!(got, want, "{file}");
    }
}

#[test]
fn every_form_gives_the_code_for_the_device() {
    let gfx90a = "gfx90a:sramecc+:xnack+";
    for (file, device, want) in [
        ("bundle_ccob_22.hipfb", "gfx1100", &["gfx1100 answer"][..]),
        ("bundle_ccob_19.hipfb", gfx90a, &["gfx90a:xnack+ answer"]),
        ("host_fatbin.elf", "gfx1100", &["gfx1100 first", "gfx1100 second"]),
        ("package.bin", "gfx1100", &["gfx1100 answer"]),
        ("package.bin", gfx90a, &["gfx90a answer"]),
        ("host_package.o", gfx90a, &["gfx90a answer"]),
        ("host_bundled.o", "gfx1100", &["gfx1100 fill,reverse"]),
        ("libkernels.a", "gfx1100", &["gfx1100 answer,other"]),
    ] {
        assert_eq!(contents(&fixture(file), Some(device)), want, "{file}");
    }
    let library = archive(&[("a.o", &fixture("host_bundled.o")), ("b.o", &fixture("globals.o"))]);
    assert_eq!(contents(&library, Some("gfx1100")), ["gfx1100 fill,read_globals,reverse"]);
}

#[test]
fn the_best_entry_is_chosen_and_no_other_is_read() {
    let [generic, exact, any, off] = [
        "v6_gfx11_generic.hsaco",
        "kd_default.hsaco",
        "target_gfx90a.hsaco",
        "target_gfx90a_sramecc_on_xnack_off.hsaco",
    ]
    .map(fixture);
    let file = bundle(&[
        ("host-x86_64-unknown-linux-gnu-", b""),
        ("hipv4-amdgcn-amd-amdhsa--gfx11-generic", &generic),
        ("hip-amdgcn-amd-amdhsa-gfx1100", &exact),
        ("hipv4-amdgcn-amd-amdhsa--gfx1030", b"never read"),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"never read"),
        ("hipv4-amdgcn-amd-amdhsa-unknown-gfx90a:sramecc+:xnack-", &off),
        ("openmp-amdgcn-amd-amdhsa", &any),
    ]);
    for (device, want) in [
        ("gfx1100", &exact),
        ("gfx1101", &generic),
        ("gfx90a:sramecc+:xnack-", &off),
        ("gfx90a:sramecc+:xnack+", &any),
    ] {
        assert_eq!(unpacked(&file, Some(device)).unwrap(), std::slice::from_ref(want), "{device}");
    }
    let error = unpacked(&file, Some("gfx1200")).unwrap_err();
    assert_mentions(error, &["gfx11-generic, gfx1100, gfx1030, gfx90a:", "is gfx1200"]);
}

#[test]
fn every_header_version_and_method_expands_even_back_to_back() {
    let (plain, zstd) = (fixture("bundle_plain.hipfb"), fixture("bundle_ccob_19.hipfb"));
    let zstd_size = u32::from_le_bytes(zstd[12..16].try_into().unwrap()) as usize;
    let methods =
        [(0, plain.len(), &fixture("bundle_plain.zlib")[..]), (1, zstd_size, &zstd[24..])];
    for version in 1..=3 {
        for (method, size, data) in methods {
            let one = compressed(version, method, size, data);
            let file = [&one[..], &one, &[0; 100], &plain, &[0]].concat();
            assert_eq!(contents(&file, Some("gfx1100")), ["gfx1100 answer"; 3]);
            for wrong in [size - 1, size + 1] {
                let error = unpacked(&compressed(version, method, wrong, data), None).unwrap_err();
                assert_mentions(error, &["damaged"]);
            }
        }
    }
}

#[test]
fn each_limit_gives_a_refusal() {
    let too_large = |result: Result<(), Error>, words| {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::Load { kind: LoadFailure::TooLarge, .. }), "{error}");
        assert_mentions(error, &[words]);
    };
    let read = |file: &[u8], selection| {
        unpack(file, selection, &mut |it| CodeObject::parse(&it.bytes).map(drop))
    };
    let all = Selection::default();

    too_large(read(&compressed(3, 1, 1 << 40, b""), all), "expands to 1099511627776");
    let small = Selection { expanded_bytes: 1000, ..all };
    too_large(read(&fixture("bundle_ccob_22.hipfb"), small), "the limit is 1000");

    let nest = |depth| (0..depth).fold(fixture("v5.hsaco"), |inner, _| archive(&[("a", &inner)]));
    read(&nest(limits::NESTING), all).unwrap();
    too_large(read(&nest(limits::NESTING + 1), all), "nested");

    // The second entry's offset and size become the first's.
    let id = "hip-amdgcn-amd-amdhsa--gfx1100";
    let pair = bundle(&[(id, &fixture("v5.hsaco")), (id, b"")]);
    too_large(read(&patched(&pair, 56 + id.len(), &pair[32..48]), all), "same bytes");

    // `p_memsz` of the fifth program header, which holds .bss.
    let huge = patched(&fixture("globals.hsaco"), 64 + 4 * 56 + 40, &(1_u64 << 40).to_le_bytes());
    too_large(read(&huge, all), "bytes of memory");
}

#[test]
fn what_is_not_machine_code_is_explained() {
    let bitcode = bundle(&[("hip-amdgcn-amd-amdhsa--gfx1100", b"BC\xc0\xde....")]);
    for (file, words) in [
        (&b""[..], "not a code object"),
        (b"kernel void f() {}", "not a code object"),
        (b"BC\xc0\xde", "bitcode"),
        (&bitcode, "bitcode"),
        (b"!<thin>\n", "thin"),
        (&archive(&[]), "no machine code"),
        (&archive(&[("notes.txt", b"text")]), "`notes.txt`"),
        (&patched(&fixture("v5.hsaco"), 18, &[62, 0]), "no machine code for AMD GPUs"),
    ] {
        for device in [None, Some("gfx1100")] {
            assert_mentions(unpacked(file, device).unwrap_err(), &[words]);
        }
    }
}

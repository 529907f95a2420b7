use aqueduct_core::abi::KernelDescriptor;
use aqueduct_core::loader::{CodeObject, KernelRole};
use serde_json::{Value, json};
use zerocopy::IntoBytes;

use crate::support::{assert_mentions, expected, fixture, loaded, patched, replaced, unpacked};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn reflection_matches_readelf() {
    let mut kernels = 0;
    for (file, facts) in expected() {
        if facts["metadata"].is_null() {
            continue;
        }
        let [bytes] = unpacked(&fixture(&file), None).unwrap().try_into().unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(u64::from(object.version()), facts["abi_version"].as_u64().unwrap() + 2);
        if let Some(target) = facts["metadata"]["amdhsa.target"].as_str() {
            assert_eq!(format!("amdgcn-amd-amdhsa--{}", object.target()), target);
        }
        let notes = [&facts["metadata"]].into_iter().chain(list(&facts["further_metadata"]));
        let stated: Vec<_> = notes.flat_map(|note| list(&note["amdhsa.kernels"])).collect();
        assert_eq!(object.kernels().len() + object.dropped_kernels().len(), stated.len(), "{file}");
        for want in stated.into_iter().filter(|_| object.dropped_kernels().is_empty()) {
            let got =
                &object.kernels()[object.find_kernel(want[".name"].as_str().unwrap()).unwrap()];
            let fields = json!({
                ".symbol": got.symbol,
                ".kernarg_segment_size": got.kernarg_size,
                ".group_segment_fixed_size": got.group_segment_size(),
                ".private_segment_fixed_size": got.private_segment_size(),
                ".wavefront_size": got.wave_size(),
                ".max_flat_workgroup_size": got.max_flat_workgroup_size,
                ".reqd_workgroup_size": got.required_workgroup_size,
            });
            for (key, value) in fields.as_object().unwrap() {
                assert_eq!(value, &want[key], "{file} {key}");
            }
            assert_eq!(got.dynamic_stack, want[".uses_dynamic_stack"] == true);
            assert_eq!(got.uniform_workgroup_size, want[".uniform_work_group_size"] == 1);
            assert_eq!(got.role == KernelRole::Constructor, want[".kind"] == "init");
            assert_eq!(got.role == KernelRole::Destructor, want[".kind"] == "fini");
            let args = got.explicit_args().iter().chain(got.hidden_args());
            let args = args.map(|a| json!([a.offset, a.size, a.kind.name(), a.name, a.type_name]));
            let keys = [".offset", ".size", ".value_kind", ".name", ".type_name"];
            let wanted = list(&want[".args"]).iter().map(|arg| json!(keys.map(|key| &arg[key])));
            assert_eq!(args.collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{file}");
            assert!(got.explicit_args().iter().all(|arg| !arg.kind.name().starts_with("hidden")));
            assert!(got.hidden_args().iter().all(|arg| arg.kind.name().starts_with("hidden")));
            kernels += 1;
        }
    }
    assert!(kernels > 35, "{kernels}");
}

#[test]
fn relocations_and_variables_match_readelf() {
    let facts = &expected()["globals.hsaco"];
    let bytes = fixture("globals.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    let base = 0x7f12_3456_0000;
    let memory = loaded(&object, base, &|_| None).unwrap();
    let start = object.image().range().start;
    let symbol = |name: &Value| list(&facts["dynsym"]).iter().find(|it| it["name"] == *name);
    for relocation in list(&facts["relocations"]) {
        let value = symbol(&relocation["symbol"]).map_or(0, |it| it["value"].as_u64().unwrap());
        let want = base - start + value + relocation["addend"].as_u64().unwrap();
        let place = (relocation["offset"].as_u64().unwrap() - start) as usize;
        assert_eq!(memory[place..place + 8], want.to_le_bytes());
    }
    for (name, writable) in [("counter", true), ("zeroed", true), ("primes", false)] {
        let got = object.variables()[object.variable_position(name).unwrap()];
        let want = symbol(&json!(name)).unwrap();
        assert_eq!(json!([got.address, got.size]), json!([want["value"], want["size"]]));
        assert_eq!(got.writable, writable);
    }
}

#[test]
fn only_data_makes_an_image_writable() {
    let writable = |file| CodeObject::parse(&fixture(file)).unwrap().image().is_writable();
    assert!(writable("globals.hsaco"));
    assert!(!writable("v5.hsaco"));
}

#[test]
fn a_missing_kernel_is_explained() {
    for (file, kernel, words) in [
        ("gc_sections_kd_dropped.hsaco", "answer", &["`answer.kd`", "--gc-sections"][..]),
        ("kd_hidden_stripped.hsaco", "answer", &["`answer.kd`", "strip"]),
        ("variable_provider.hsaco", "answer", &["no kernels", "--whole-archive"]),
        ("v5.hsaco", "revrse", &["`revrse`", "`reverse`, `fill`"]),
    ] {
        let bytes = fixture(file);
        assert_mentions(CodeObject::parse(&bytes).unwrap().find_kernel(kernel).unwrap_err(), words);
    }
    let error = CodeObject::parse(&fixture("archive_plain.hsaco")).unwrap_err();
    assert_mentions(error, &["--whole-archive"]);
}

#[test]
fn packed_relocations_load_like_plain_ones() {
    let pointer_to_counter = |file| {
        let bytes = fixture(file);
        let object = CodeObject::parse(&bytes).unwrap();
        let memory = loaded(&object, 1 << 40, &|_| None).unwrap();
        let offset = |name| {
            object.variables()[object.variable_position(name).unwrap()].address
                - object.image().range().start
        };
        let pointer = &memory[offset("pointers") as usize..][..8];
        assert_eq!(pointer, ((1 << 40) + offset("counter")).to_le_bytes(), "{file}");
    };
    pointer_to_counter("globals.hsaco");
    pointer_to_counter("globals_relr.hsaco");
}

#[test]
fn an_undefined_variable_is_named_or_resolved() {
    let bytes = fixture("undefined_variable.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(object.imports().collect::<Vec<_>>(), [Ok("provided_by_host")]);
    assert_mentions(
        loaded(&object, 0, &|_| None).unwrap_err(),
        &["undefined", "`provided_by_host`"],
    );
    let address = 0x1122_3344_5566_7788_u64;
    let memory =
        loaded(&object, 0, &|name| (name == "provided_by_host").then_some(address)).unwrap();
    let slot = expected()["undefined_variable.hsaco"]["relocations"][0]["offset"].as_u64().unwrap();
    assert_eq!(
        memory[(slot - object.image().range().start) as usize..][..8],
        address.to_le_bytes()
    );
}

#[test]
fn a_note_in_a_segment_of_its_own_takes_no_memory() {
    let bytes = fixture("note_outside_load.hsaco");
    let facts = &expected()["note_outside_load.hsaco"];
    let note = list(&facts["sections"]).iter().find(|it| it["name"] == ".note").unwrap();
    let range = CodeObject::parse(&bytes).unwrap().image().range();
    assert!(!range.contains(&note["address"].as_u64().unwrap()));
}

#[test]
fn other_versions_and_abis_are_named() {
    let good = fixture("v5.hsaco");
    for (offset, byte, words) in [(8, 0, "version 2"), (8, 5, "version 7"), (7, 65, "OS ABI 65")] {
        assert_mentions(unpacked(&patched(&good, offset, &[byte]), None).unwrap_err(), &[words]);
    }
}

#[test]
fn each_flaw_of_a_descriptor_is_refused() {
    let good = fixture("kd_default.hsaco");
    let descriptor = CodeObject::parse(&good).unwrap().kernels()[0].descriptor;
    let refused = |spoil: fn(&mut KernelDescriptor), words| {
        let mut bad = descriptor;
        spoil(&mut bad);
        let file = replaced(&good, descriptor.as_bytes(), bad.as_bytes());
        assert_mentions(CodeObject::parse(&file).unwrap_err(), &["`answer`", words]);
    };
    refused(|it| it.entry_offset += 4, "256");
    refused(|it| it.entry_offset += 1 << 20, "outside the code");
    refused(|it| it.entry_offset -= 4096, "outside the code");
    refused(|it| it.rsrc1 |= 1 << 20, "privileged");
    refused(|it| it.rsrc2 |= 1 << 15, "privileged");
    refused(|it| it.rsrc2 &= !0x3e, "user SGPRs");
    refused(|it| it.reserved1[4] = 1, "reserved");
    refused(|it| it.kernarg_preload = 2 << 7 | 1, "preloads");
    refused(|it| it.kernarg_size = u32::MAX, "limit");
}

#[test]
fn a_relocation_cannot_change_a_checked_descriptor() {
    let (good, facts) = (fixture("globals.hsaco"), &expected()["globals.hsaco"]);
    let kernel = CodeObject::parse(&good).unwrap().kernels()[0].clone();
    let table = list(&facts["sections"]).iter().find(|it| it["name"] == ".rela.dyn").unwrap();
    let rsrc1 = (kernel.address + 48).to_le_bytes();
    let file = patched(&good, table["offset"].as_u64().unwrap() as usize, &rsrc1);
    let object = CodeObject::parse(&file).unwrap();
    let memory = loaded(&object, 1 << 40, &|_| None).unwrap();
    let start = (kernel.address - object.image().range().start) as usize;
    assert_eq!(&memory[start..start + 64], kernel.descriptor.as_bytes());
}

#[test]
fn unknown_metadata_is_ignored_at_any_depth_and_bad_metadata_is_named() {
    let kernel = |extra: &[u8]| {
        let start = b"\x81\xaeamdhsa.kernels\x91\x82\xa7.symbol\xa7fill.kd";
        crate::exercise::with_metadata(&[start, extra].concat())
    };
    let deep = [&b"\xa4.new"[..], &[0x91; 1_000_000], b"\xc4\x01x"].concat();
    assert!(CodeObject::parse(&kernel(&deep)).unwrap().find_kernel("fill").is_ok());

    let renamed = kernel(b"\xa5.name\xa5paint");
    let object = CodeObject::parse(&renamed).unwrap();
    assert_eq!(object.kernels()[object.find_kernel("paint").unwrap()].symbol, "fill.kd");
    // `reverse` has no metadata now, so its one pointer is a run of bytes.
    let bare = &object.kernels()[object.find_kernel("reverse.kd").unwrap()];
    assert_eq!(bare.explicit_args().iter().map(|arg| arg.size).collect::<Vec<_>>(), [8]);

    let past_end = b"\xa5.args\x91\x83\xa7.offset\x0c\xa5.size\x01\xab.value_kind\xa8by_value";
    for (extra, words) in [
        (&b"\xb5.kernarg_segment_size\xa1x"[..], ".kernarg_segment_size"),
        (b"\xa5.args\xdd\xff\xff\xff\xff", ".args"),
        (b"\xa5.args\x91\x80", ".offset"),
        (past_end, "ends past"),
    ] {
        assert_mentions(CodeObject::parse(&kernel(extra)).unwrap_err(), &["metadata", words]);
    }
}

/// The offsets and lines are those of `llvm-objdump -dl lines.hsaco`.
#[test]
fn an_address_maps_to_its_function_and_line() {
    for file in ["lines.hsaco", "lines.o"] {
        let [bytes] = unpacked(&fixture(file), None).unwrap().try_into().unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let (entry, functions) = (object.kernels()[0].entry(), object.functions().unwrap());
        for (offset, name, _line) in
            [(0, "store_at", 6), (0x44, "store_at", 7), (0x48, "store", 1), (0x54, "store", 2)]
        {
            let function = functions.at(entry + offset).unwrap();
            assert_eq!((function.name, function.kernel.is_some()), (name, name == "store_at"));
            #[cfg(feature = "source-lines")]
            assert_eq!(
                object.source_line(entry + offset).unwrap().to_string(),
                format!("src/lines.c:{_line}")
            );
        }
        assert_eq!(functions.at(entry + 0x60), None);
    }
}

#[test]
#[cfg(feature = "source-lines")]
fn the_lines_of_a_discarded_function_are_passed_over() {
    let bytes = fixture("lines_gc.hsaco");
    let object = CodeObject::parse(&bytes).unwrap();
    let line = object.source_line(object.kernels()[0].entry()).unwrap();
    assert_eq!(line.to_string(), "src/discarded.c:4");
}

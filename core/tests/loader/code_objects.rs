use aqueduct_core::loader::{CodeObject, KernelRole};
use serde_json::{Value, json};

use crate::support::{assert_mentions, expected, fixture, loaded};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn reflection_matches_readelf() {
    let mut kernels = 0;
    for (file, facts) in expected() {
        if facts["type"] != "DYN" || facts["metadata"].is_null() {
            continue;
        }
        let bytes = fixture(&file);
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

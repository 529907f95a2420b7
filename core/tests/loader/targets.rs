use aqueduct_core::loader::{CodeObject, Processor, Target};

use crate::support::{assert_mentions, fixture, llvm, unpacked};

#[test]
fn code_loads_only_on_the_devices_that_it_was_built_for() {
    let devices = [
        "gfx1100",
        "gfx1151",
        "gfx1030",
        "gfx90a:sramecc+:xnack+",
        "gfx90a:sramecc+:xnack-",
        "gfx90a:sramecc-:xnack-",
        "gfx906:sramecc+:xnack+",
        "gfx906:sramecc+:xnack-",
        "gfx906:sramecc-:xnack+",
    ];
    for (file, target, runs_on) in [
        ("v5.hsaco", "gfx1100", &[0][..]),
        ("relocatable.o", "gfx1100", &[0]),
        ("v6_gfx11_generic.hsaco", "gfx11-generic", &[0, 1]),
        ("v3.hsaco", "gfx1030", &[2]),
        ("target_gfx90a.hsaco", "gfx90a", &[3, 4, 5]),
        ("target_gfx90a_xnack_on.hsaco", "gfx90a:xnack+", &[3]),
        ("target_gfx90a_sramecc_on_xnack_off.hsaco", "gfx90a:sramecc+:xnack-", &[4]),
        ("target_gfx906_sramecc_off.hsaco", "gfx906:sramecc-", &[8]),
        ("target_v3_gfx906_xnack_on.hsaco", "gfx906:sramecc+:xnack+", &[6]),
    ] {
        for (index, device) in devices.into_iter().enumerate() {
            match unpacked(&fixture(file), Some(device)) {
                Ok(_) => assert!(runs_on.contains(&index), "{file} on {device}"),
                Err(error) => {
                    assert!(!runs_on.contains(&index), "{file} on {device}: {error}");
                    assert_mentions(error, &[&format!("for {target},"), &format!("is {device};")]);
                }
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn every_processor_of_llvm_has_its_name_and_features() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("empty.s"), "").unwrap();
    let newer = ["gfx950", "gfx1153", "gfx1250", "gfx1251", "gfx9-4-generic", "gfx12-5-generic"];
    for (_, processor) in Processor::all().filter(|(_, it)| !newer.contains(&&*it.to_string())) {
        let cpu = format!("-mcpu={processor}");
        let common =
            ["-triple=amdgcn-amd-amdhsa", "--amdhsa-code-object-version=6", "-filetype=obj"];
        llvm(
            folder.path(),
            "llvm-mc",
            &[&common[..], &[&cpu, "empty.s", "-o", "empty.o"]].concat(),
        );
        let object = std::fs::read(folder.path().join("empty.o")).unwrap();
        let [linked] = unpacked(&object, None).unwrap().try_into().unwrap();
        let target = CodeObject::parse(&linked).unwrap().target();
        assert_eq!(Some(target), Target::parse(&processor.to_string()));
        // The second byte of `e_flags` has two bits for each feature; 0 means "unsupported".
        let has = (object[49] & 3 != 0, object[49] & 12 != 0);
        assert_eq!((processor.has_xnack(), processor.has_sramecc()), has, "{processor}");
    }
}

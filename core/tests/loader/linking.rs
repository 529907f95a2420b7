use std::fs;

use aqueduct_core::loader::CodeObject;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, read::elf::ElfFile64};

use crate::support::{
    archive, assert_mentions, fixture, fixtures, llvm, loaded, patched, unpacked,
};

const BASE: u64 = 0x7f12_3440_0000;
const HOST_VARIABLE: u64 = 0x1234_5678_9abc;

fn linked(file: &[u8]) -> Vec<u8> {
    let [bytes] = unpacked(file, Some("gfx1100")).unwrap().try_into().unwrap();
    bytes
}

/// The memory of a code object, indexed by its own addresses, with those offset by `BASE`.
fn memory(bytes: &[u8]) -> Vec<u8> {
    let object = CodeObject::parse(bytes).unwrap();
    let start = object.image().range().start;
    let resolve = |name: &str| (name != "absent").then_some(HOST_VARIABLE);
    [vec![0; start as usize], loaded(&object, BASE + start, &resolve).unwrap()].concat()
}

/// The expected values are the formulas of LLVM's AMDGPU usage guide.
#[test]
fn every_relocation_reaches_its_target() {
    let bytes = linked(&fixture("liblinking.a"));
    let (file, memory) = (ElfFile64::<LittleEndian>::parse(&*bytes).unwrap(), memory(&bytes));
    let symbol = |name| file.dynamic_symbols().find(|it| it.name() == Ok(name)).unwrap();
    let at = |name| BASE + symbol(name).address();
    let read = |address: u64, size: usize| {
        let mut word = [0; 8];
        word[..size].copy_from_slice(&memory[(address - BASE) as usize..][..size]);
        (i64::from_le_bytes(word) << (64 - 8 * size) >> (64 - 8 * size)) as u64
    };
    let follow = |name, size| at(name).wrapping_add(read(at(name), size));

    assert_eq!(follow("site_rel32", 4), at("strong") + 4);
    assert_eq!(follow("site_rel32_pair", 8), at("strong") + 4);
    assert_eq!(follow("site_rel64", 8), at("strong") + 4);
    assert_eq!(read(follow("site_got", 4), 8), at("strong"));
    assert_eq!(read(follow("site_got_pair", 8), 8), HOST_VARIABLE);
    assert_eq!(at("site_rel16") + 4 + 4 * read(at("site_rel16"), 2), at("function"));
    assert_eq!(read(read(at("site_abs64"), 8), 4), 42);
    assert_eq!(read(at("site_abs32"), 4), 0x1234_5678);
    assert_eq!(read(read(at("site_local"), 8), 4), 0x600d);
    assert_eq!(read(at("site_weak_undefined"), 8), 0);

    assert_eq!(read(read(at("site_abs32_pair"), 8), 4), 2, "a strong symbol beats a weak one");
    assert_eq!(read(at("instance"), 4), 11, "the first COMDAT group is kept");
    assert_eq!(read(at("site_common"), 8), at("tentative"));
    assert_eq!((symbol("tentative").size(), at("tentative") % 32), (64, 0));
    let array = read(at("constructors"), 8)..read(at("constructors") + 8, 8);
    assert_eq!(array.step_by(8).map(|entry| read(entry, 8)).collect::<Vec<_>>(), [101, 200, 65535]);
}

#[test]
fn what_cannot_be_linked_is_named() {
    let (basic, globals) = (fixture("relocatable.o"), fixture("globals.o"));
    let twice = archive(&[("a.o", &basic), ("b.o", &globals), ("c.o", &basic)]);
    assert_mentions(
        unpacked(&twice, None).unwrap_err(),
        &["duplicate symbol `fill`", "`a.o` and `c.o`"],
    );

    let versions = archive(&[("a.o", &basic), ("b.o", &patched(&globals, 8, &[2]))]);
    assert_mentions(unpacked(&versions, None).unwrap_err(), &["version 5", "`b.o`, of version 4"]);

    let bytes = linked(&fixture("liblinking.a"));
    let error = loaded(&CodeObject::parse(&bytes).unwrap(), BASE, &|_| None).unwrap_err();
    assert_mentions(error, &["undefined symbol `provided_by_host`"]);
}

/// lld is told where we put each section, so that the loaded bytes must be equal.
#[test]
#[ignore = "needs LLVM 19; run tests/tool-suite"]
fn the_loaded_bytes_equal_those_of_lld() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let source = |name: &str| fixtures().join("src").join(name).display().to_string();
    let build = |names: &[&str], flags: &[&str]| {
        let compile = |name: &&str| {
            let common =
                ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-c", "-ox.o"];
            llvm(folder, "clang", &[&common, flags, &[&source(name)]].concat());
            fs::read(folder.join("x.o")).unwrap()
        };
        let objects: Vec<_> = names.iter().map(compile).collect();
        archive(&objects.iter().map(|bytes| ("x.o", &bytes[..])).collect::<Vec<_>>())
    };
    let programs = ["basic.cl", "globals.c", "init_fini.c", "lines.c", "provider.c", "undefined.c"];
    let inputs = [
        fixture("libkernels.a"),
        build(&["references.s", "definitions.s"], &["-Wa,-defsym,for_lld=1"]),
        build(&programs, &["-O2"]),
        build(&programs, &["-O0", "-g"]),
        build(&programs, &["-O2", "-ffunction-sections", "-fdata-sections", "-fcommon"]),
    ];

    for (case, input) in inputs.iter().enumerate() {
        let ours = linked(input);
        let our_file = ElfFile64::<LittleEndian>::parse(&*ours).unwrap();
        let sections: Vec<_> =
            our_file.sections().filter(|it| it.address() > 0 && it.size() > 0).collect();
        let mut script = String::from("SECTIONS {\n");
        for section in &sections {
            let name = section.name().unwrap();
            let contents = match name {
                ".init_array" | ".fini_array" => {
                    format!("*(SORT_BY_INIT_PRIORITY({name}.*)) *({name})")
                }
                ".bss" => "*(.bss .bss.*) *(COMMON)".into(),
                _ => format!("*({name} {name}.*)"),
            };
            script += &format!("{name} {} : {{ {contents} }} :all =0\n", section.address());
        }
        for table in [".note", ".dynsym", ".gnu.hash", ".hash", ".dynstr", ".rela.dyn"] {
            script += &format!("{table} ALIGN(4096) : {{ *({table}) }} :all\n");
        }
        script += ".dynamic : { *(.dynamic) } :all :dynamic }\nPHDRS { all PT_LOAD FLAGS(7); dynamic PT_DYNAMIC; }";
        fs::write(folder.join("script"), script).unwrap();
        fs::write(folder.join("in.a"), input).unwrap();
        let flags =
            ["-shared", "-znotext", "-znorelro", "-O0", "-Tscript", "--whole-archive", "in.a"];
        llvm(folder, "ld.lld", &flags);

        let theirs = fs::read(folder.join("a.out")).unwrap();
        let (our_memory, their_memory) = (memory(&ours), memory(&theirs));
        assert!(sections.len() >= 2);
        for section in sections {
            let range = section.address() as usize..(section.address() + section.size()) as usize;
            assert!(
                our_memory[range.clone()] == their_memory[range],
                "{case} {:?}",
                section.name()
            );
        }
        let [ours, theirs] = [&ours, &theirs].map(|bytes| {
            let mut kernels = CodeObject::parse(bytes).unwrap().kernels().to_vec();
            kernels.sort_by_key(|kernel| kernel.name);
            kernels
        });
        assert_eq!(ours, theirs);
    }
}

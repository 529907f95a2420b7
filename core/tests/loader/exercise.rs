//! What the fuzz targets and the mutation test do with a file.

use aqueduct_core::loader::{CodeObject, Selection, Target, unpack};

/// Takes `file` through every part of the loader. Errors are fine; a broken promise panics.
pub fn exercise(file: &[u8]) {
    for device in [None, Target::parse("gfx1100")] {
        let selection = Selection { device, expanded_bytes: 1 << 20 };
        let outcome =
            unpack(file, selection, &mut |found| use_all_of(&CodeObject::parse(&found.bytes)?));
        if let Err(error) = outcome {
            assert!(!error.to_string().contains(char::is_control));
        }
    }
}

fn use_all_of(object: &CodeObject) -> aqueduct_core::Result<()> {
    let range = object.image().range();
    for kernel in object.kernels() {
        assert!(object.kernel_position(kernel.symbol).is_some());
        assert!(range.start <= kernel.address && kernel.address + 64 <= range.end);
        assert!(range.contains(&kernel.entry()));
        let args = kernel.explicit_args().iter().chain(kernel.hidden_args());
        args.for_each(|arg| assert!(arg.offset + arg.size <= kernel.kernarg_size));
    }
    for variable in object.variables() {
        assert!(object.variable_position(variable.name).is_some());
        assert!(range.start <= variable.address && variable.address + variable.size <= range.end);
    }
    let _ = (object.find_kernel("no such kernel"), object.imports().count());
    #[cfg(feature = "source-lines")]
    let _ = object.source_line(object.kernels().first().map_or(0, |kernel| kernel.entry() + 0x50));
    let functions = object.functions()?;
    for function in functions.all().iter().filter(|function| !function.code.is_empty()) {
        assert_eq!(functions.at(function.address), Some(function));
    }
    object.write_image(1 << 40, &|_| Some(1 << 41), &mut |offset, bytes| {
        assert!(offset + bytes.len() as u64 <= object.image().size());
        Ok(())
    })
}

/// A real code object, with the kernels `fill` and `reverse`, whose only note holds `metadata`.
pub fn with_metadata(metadata: &[u8]) -> Vec<u8> {
    let mut file = include_bytes!("../../../tests/fixtures/code-objects/v5.hsaco").to_vec();
    let start = file.len();
    file.extend([7, metadata.len() as u32, 32].map(u32::to_le_bytes).concat());
    file.extend([b"AMDGPU\0\0", metadata].concat());
    file.resize(file.len().next_multiple_of(4), 0);
    // The note is section 1; its header has the offset at 24 and the size after it.
    let header = u64::from_le_bytes(file[40..48].try_into().unwrap()) as usize + 64;
    let place = [start, file.len() - start].map(|field| (field as u64).to_le_bytes()).concat();
    file[header + 24..header + 40].copy_from_slice(&place);
    file
}

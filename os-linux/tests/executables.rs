//! Executables on the software GPU. The expected values are in the samples' sources.

use std::{fs, path::Path};

use aqueduct_linux::{
    ContextOptions, Device, Error, Executable, Grid, Machine, Trust,
    loader::LoadFailure,
    soft_gpu::{Options, SoftGpu},
};

fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new("../tests/fixtures/code-objects").join(name)).unwrap()
}

/// An offload bundle with one entry.
fn bundled(code: &[u8]) -> Vec<u8> {
    let id = b"hip-amdgcn-amd-amdhsa--gfx1100";
    let table = [1, 56 + id.len(), code.len(), id.len()].map(|field| (field as u64).to_le_bytes());
    [b"__CLANG_OFFLOAD_BUNDLE__", table.as_flattened(), id, code].concat()
}

fn gpu_with(memory_is_visible: bool, options: ContextOptions) -> Device {
    let gpu = SoftGpu::new(Options { workers: 1, memory_is_visible, ..Options::default() });
    Machine::new(gpu.unwrap()).unwrap().context(options).unwrap().device(0).unwrap()
}

fn gpu() -> Device {
    gpu_with(true, ContextOptions::default())
}

/// The word that a kernel stores through its first argument, given the index if it takes one.
fn stored(code: &Executable, kernel: &str, index: Option<i32>) -> i32 {
    let (gpu, kernel) = (code.device(), code.kernel(kernel).unwrap());
    let (queue, mut out) = (gpu.queue().unwrap(), gpu.zeros::<i32>(1).unwrap());
    // SAFETY: each sample stores one word.
    unsafe {
        match index {
            Some(index) => queue.launch(&kernel, Grid::new([1], [1]), (&mut out, index)),
            None => queue.launch(&kernel, Grid::new([1], [1]), (&mut out,)),
        }
    }
    .unwrap();
    out.to_vec().unwrap()[0]
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, want: LoadFailure, words: &str) {
    let Err(Error::Load { kind, message }) = result else { panic!("no refusal") };
    assert!(kind == want && message.as_str().contains(words), "{kind:?}: {message}");
}

#[test]
fn every_form_of_file_runs() {
    let gpu = gpu();
    for (file, kernel, index, want) in [
        ("v4.hsaco", "fill", Some(9), 9),
        ("v6_gfx11_generic.hsaco", "fill", Some(9), 9),
        ("no_section_headers.hsaco", "fill.kd", Some(9), 9),
        ("note_outside_load.hsaco", "fill", Some(9), 9),
        ("host_bundled.o", "fill", Some(9), 9),
        ("globals.o", "read_globals", Some(1), 26),
        ("globals_relr.hsaco", "read_globals", Some(1), 26),
        ("kd_hidden.hsaco", "answer", None, 42),
        ("libkernels.a", "other", None, 7),
        ("bundle_ccob_22.hipfb", "answer", None, 42),
        ("host_package.o", "answer", None, 42),
        ("host_fatbin.elf", "second", None, 42),
    ] {
        assert_eq!(stored(&gpu.load(&sample(file)).unwrap(), kernel, index), want, "{file}");
    }
}

#[test]
fn the_host_reads_and_writes_variables() {
    for memory_is_visible in [true, false] {
        let gpu = gpu_with(memory_is_visible, ContextOptions::default());
        let code = gpu.load(&sample("globals.hsaco")).unwrap();
        let variable = |name| code.variable(name).unwrap();
        assert_eq!(variable("primes").get(), Ok([2, 3, 5, 7]));
        assert_eq!(variable("zeroed").get(), Ok([0_i32; 4096]));
        let pointers = [variable("counter").address(), variable("preemptible").address()];
        assert_eq!(variable("pointers").get(), Ok(pointers));

        variable("counter").set(1000).unwrap();
        variable("zeroed").write(4, &[200]).unwrap();
        variable("primes").write(4, &[30]).unwrap();
        assert_eq!(stored(&code, "read_globals", Some(1)), 1000 + 200 + 30 + 9 + 9);

        assert!(variable("counter").set(1_u8).unwrap_err().to_string().contains("4 bytes, not 1"));
        variable("counter").write(1, &[0_i32]).unwrap_err();
        variable("counter").read(usize::MAX, &mut [0_u8]).unwrap_err();
        assert_refused(code.variable("countr"), LoadFailure::NotFound, "are `counter`");
    }
}

#[test]
fn a_variable_comes_from_another_file_or_from_the_host() {
    let gpu = gpu();
    let (user, provider) = (sample("undefined_variable.hsaco"), sample("variable_provider.hsaco"));
    assert_refused(gpu.load(&user), LoadFailure::Undefined, "`provided_by_host`");

    let mut builder = gpu.executable();
    builder.add(&user).unwrap().add(&provider).unwrap();
    builder.add(b"junk").map(drop).unwrap_err();
    assert_eq!(stored(&builder.finish().unwrap(), "read_extern", None), 1234);

    let mut builder = gpu.executable();
    let buffer = gpu.buffer_from(&[0, 77]).unwrap();
    builder.add(&user).unwrap().define("provided_by_host", buffer.view(1..).unwrap()).unwrap();
    drop(buffer);
    assert_eq!(stored(&builder.finish().unwrap(), "read_extern", None), 77);

    let mut builder = gpu.executable();
    builder.add(&provider).unwrap().define_address("provided_by_host", 0).unwrap();
    assert_refused(builder.finish(), LoadFailure::Duplicate, "`provided_by_host`");
    assert_eq!(gpu.context().code_objects(), Ok(vec![]));
}

#[test]
fn a_name_with_two_definitions_is_never_guessed() {
    let (gpu, bundle) = (gpu(), sample("bundle_plain.hipfb"));
    let mut builder = gpu.executable();
    builder.add(&bundle).unwrap().add(&bundle).unwrap();
    assert_refused(builder.finish(), LoadFailure::Duplicate, "duplicate symbol");
    let library = gpu.load(&bundle.repeat(2)).unwrap();
    assert_refused(library.kernel("answer"), LoadFailure::Duplicate, "several source files");

    let mut builder = gpu.executable();
    builder.add(&sample("undefined_variable.hsaco")).unwrap();
    builder.add(&bundled(&sample("variable_provider.hsaco")).repeat(2)).unwrap();
    assert_refused(builder.finish(), LoadFailure::Duplicate, "`provided_by_host`");

    // Both members of the archive have a local `twin`, holding 1 and 2.
    let mut builder = gpu.executable();
    builder.add(&sample("liblinking.a")).unwrap().define_address("provided_by_host", 0).unwrap();
    let code = builder.finish().unwrap();
    assert_refused(code.variable("twin"), LoadFailure::Duplicate, "several source files");
    let twins = code.variables().filter(|it| it.info().name == "twin");
    assert_eq!(twins.map(|it| it.get().unwrap()).collect::<Vec<i32>>(), [1, 2]);
}

#[test]
fn constructors_and_destructors_run_in_order() {
    let gpu = gpu();
    let digits = gpu.zeros::<i32>(1).unwrap();
    let mut builder = gpu.executable();
    builder.add(&sample("lifetime.o")).unwrap().define("digits", &digits).unwrap();
    // SAFETY: the code writes only `digits`.
    let work = unsafe { builder.finish_and_construct() }.unwrap().kernel("work").unwrap();
    assert_eq!(digits.to_vec().unwrap(), [12]);
    // SAFETY: as above.
    unsafe { gpu.queue().unwrap().launch(&work, Grid::new([1], [1]), ()) }.unwrap();
    drop(work);
    assert_eq!(digits.to_vec().unwrap(), [12345]);
}

#[test]
fn safe_loading_starts_machine_code_only_in_an_untrusted_context() {
    let file = sample("init_fini.hsaco");
    assert_refused(gpu().load(&file), LoadFailure::Unsupported, "finish_and_construct");

    let mut builder = gpu().executable();
    builder.add(&file).unwrap();
    assert_eq!(stored(&builder.finish_unconstructed().unwrap(), "read_state", None), 0);

    let sandbox = gpu_with(true, ContextOptions { trust: Trust::Untrusted, ..Default::default() });
    assert_eq!(stored(&sandbox.load(&file).unwrap(), "read_state", None), 12);
}

#[test]
fn debuggers_can_find_loaded_code() {
    let (gpu, library) = (gpu(), sample("host_fatbin.elf"));
    let mut builder = gpu.executable();
    builder.add_from(&library, b"/my lib#1.so", 0).unwrap();
    let code = builder.finish().unwrap();
    let kernel = code.kernel("first").unwrap();
    let placed = kernel.code_object();

    // The section is at 4096, and the entry 4096 into its first bundle.
    assert_eq!(placed.uri(7).to_string(), "file:///my%20lib%231.so#offset=8192&size=3488");
    assert_eq!(placed.object().bytes(), &library[8192..][..3488]);
    assert_eq!(gpu.context().code_objects().unwrap().len(), 2);
    assert_eq!(gpu.context().code_object_at(kernel.object()).as_ref(), Some(placed));
    let entry = kernel.info().entry().wrapping_add(placed.load_offset());
    let (function, offset) = placed.function_at(entry + 8).unwrap().unwrap();
    assert_eq!((function.name, offset), ("first", 8));

    let address = kernel.object();
    drop((code, kernel));
    assert_eq!(gpu.context().code_object_at(address), None);
    assert_eq!(gpu.context().memory_usage().used_bytes, 0);
}

#[test]
fn a_descriptor_has_a_host_address_even_where_the_cpu_cannot_see_it() {
    for memory_is_visible in [true, false] {
        let code =
            gpu_with(memory_is_visible, ContextOptions::default()).load(&sample("globals.hsaco"));
        let kernel = code.unwrap().kernel("read_globals").unwrap();
        let host = kernel.code_object().host_address(kernel.object()).unwrap();
        assert_eq!(host.addr() as u64 == kernel.object(), memory_is_visible);
        // SAFETY: the kernel keeps its 64-byte descriptor loaded, and nothing writes it.
        let [_, _, kernarg_size] = unsafe { host.cast::<[u32; 3]>().read_unaligned() };
        assert_eq!(kernarg_size, 12);
        assert!(kernel.code_object().uri(7).to_string().starts_with("memory://7#offset=0x"));
    }
}

#[test]
fn a_fault_names_the_line_even_after_the_code_was_dropped() {
    let gpu = gpu();
    let (queue, gate) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
    let mut out = gpu.zeros::<i32>(1).unwrap();
    queue.wait_for_all(&[&gate]).unwrap();
    let kernel = gpu.load(&sample("lines.hsaco")).unwrap().kernel("store_at").unwrap();
    // SAFETY: the software GPU stops the stray store.
    unsafe { queue.launch(&kernel, Grid::new([1], [1]), (&mut out, 1_i64)) }.unwrap();
    drop(kernel);
    gate.store(0, aqueduct_linux::Ordering::Release);
    let message = queue.synchronize().unwrap_err().to_string();
    assert!(message.contains("in kernel `store_at`"), "{message}");
    assert!(message.contains("(store+0x8, src/lines.c:2)"), "{message}");
}

#[test]
fn code_without_data_cannot_be_overwritten() {
    let gpu = gpu();
    let kernel = gpu.load(&sample("lines.hsaco")).unwrap().kernel("store_at").unwrap();
    let (queue, mut out) = (gpu.queue().unwrap(), gpu.zeros::<i32>(1).unwrap());
    let index = kernel.object().wrapping_sub(out.address()) as i64 / 4;
    // SAFETY: the software GPU stops the store.
    unsafe { queue.launch(&kernel, Grid::new([1], [1]), (&mut out, index)) }.unwrap();
    let message = queue.synchronize().unwrap_err().to_string();
    assert!(message.contains(&format!("store at {:#x}", kernel.object())), "{message}");
}

#[test]
fn the_files_that_the_host_keeps_count_against_the_memory_limit() {
    let gpu = gpu_with(true, ContextOptions { memory_limit: Some(1 << 20), ..Default::default() });
    let bloated = [sample("v5.hsaco"), vec![0; 600 << 10]].concat();
    let first = gpu.load(&bloated).unwrap();
    assert_refused(gpu.load(&bloated), LoadFailure::TooLarge, "memory limit");
    drop(first);
    gpu.load(&bloated).unwrap();

    let mut bomb = sample("bundle_ccob_19.hipfb");
    bomb[12..16].copy_from_slice(&(2_u32 << 20).to_le_bytes());
    assert_refused(gpu.load(&bomb), LoadFailure::TooLarge, "the limit is 1048576");
}

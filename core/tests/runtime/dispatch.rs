//! Checking a dispatch against its kernel's metadata.

use aqueduct_core::{Arg, ByValue, Grid, Step};

use crate::{assert_refused, gpu, kernel, one_item, small_queue};

#[test]
fn wrong_arguments_are_refused_and_leave_the_queue_usable() {
    let (gpu, foreign) = (gpu(), gpu().zeros::<u32>(1).unwrap());
    let (queue, mix, data) = (small_queue(&gpu), kernel(&gpu, "mix"), gpu.zeros::<u32>(1).unwrap());
    unsafe {
        assert_refused(queue.launch(&mix, one_item(), (&data,)), "takes 2 arguments, not 1");
        assert_refused(queue.launch(&mix, one_item(), (&data, 1u32, 1u32)), "uint term, 4 bytes");
        assert_refused(
            queue.launch(&mix, one_item(), (&data, 1u64)),
            "given an integer of 8 bytes",
        );
        assert_refused(queue.launch(&mix, one_item(), (&data, 1f32)), "takes an integer");
        assert_refused(queue.launch(&mix, one_item(), (&data, &data)), "takes a value");
        assert_refused(queue.launch(&mix, one_item(), (data.address(), 1u32)), "takes a buffer");
        assert_refused(
            queue.launch(&mix, one_item(), (ByValue(data.address()), 1u32)),
            "takes a buffer",
        );
        assert_refused(queue.launch(&mix, one_item(), (&foreign, 1u32)), "another context");
        assert_refused(
            queue.launch(&kernel(&crate::gpu(), "mix"), one_item(), (&data, 1u32)),
            "another device",
        );
        let args = [Arg::Buffer(data.as_view().bytes()), Arg::Bytes(&[3, 0, 0, 0])];
        queue.launch(&mix, one_item(), &args[..]).unwrap();
    }
    assert_eq!(data.to_vec().unwrap(), [3]);
}

#[test]
fn shapes_beyond_the_limits_are_refused() {
    let gpu = gpu();
    let (mut batch, reverse, data) =
        (gpu.batch(), kernel(&gpu, "reverse"), gpu.zeros::<u32>(1).unwrap());
    let mut add = |grid, offset: u32| batch.launch(&reverse, grid, (&data, offset));
    assert_refused(add(Grid::new([4, 0], [1, 1]), 0), "empty");
    assert_refused(add(Grid::new([4], [0]), 0), "empty");
    assert_refused(add(Grid::new([4], [257]), 0), "limit of 256");
    assert_refused(add(Grid::new([4; 3], [1 << 31, 1 << 31, 4]), 0), "limit of 256");
    assert_refused(add(one_item().with_lds(65_537), 0), "limit of 65536");
    assert_refused(add(one_item().with_lds(u32::MAX), 0), "limit of 65536");
    assert_refused(add(one_item().with_lds(16), 20), "within the workgroup's LDS");
    assert_refused(add(one_item().with_lds(16), 2), "aligned");
    assert_eq!(add(one_item().with_lds(65_536), 4), Ok(Step(0)));
}

#[test]
fn a_hidden_argument_that_is_declared_too_small_is_refused() {
    let entry = b".size\x04\xab.value_kind\xb4hidden_block_count_x";
    let mut file = aqueduct_core::conformance::KERNELS.to_vec();
    for at in 0..file.len() {
        if file[at..].starts_with(entry) {
            file[at + ".size".len()] = 2;
        }
    }
    let gpu = gpu();
    let geometry = gpu.load(&file).unwrap().kernel("geometry").unwrap();
    let launch = gpu.batch().launch(&geometry, one_item(), (Arg::NULL, 0u32, 0u32, 0u32));
    assert_refused(launch, "hidden_block_count_x");
}

#[test]
fn a_patch_follows_its_own_kernel_though_another_has_the_same_descriptor() {
    let (gpu, mut file) = (gpu(), aqueduct_core::conformance::KERNELS.to_vec());
    // The end of an ELF symbol: its value and its size.
    let [shared, own] = ["geometry", "mix"]
        .map(|name| [kernel(&gpu, name).info().address, 64].map(u64::to_le_bytes).concat());
    for at in 0..file.len() {
        if file[at..].starts_with(&own) {
            file[at..][..own.len()].copy_from_slice(&shared);
        }
    }
    let (code, mut batch) = (gpu.load(&file).unwrap(), gpu.batch());
    let [geometry, mix] = ["geometry", "mix"].map(|name| code.kernel(name).unwrap());
    assert_eq!(geometry.object(), mix.object());
    batch.launch(&geometry, one_item(), (Arg::NULL, 0u32, 0u32, 0u32)).unwrap();
    let step = batch.launch(&mix, one_item(), (Arg::NULL, 0u32)).unwrap();
    assert_refused(batch.record().unwrap().set_arg(step, 3, 0u32), "`mix` takes 2");
}

#[test]
fn a_patch_is_checked_like_a_launch_and_lets_the_old_buffer_go() {
    let (gpu, foreign) = (gpu(), gpu().zeros::<u32>(1).unwrap());
    let (mut batch, [first, second]) = (gpu.batch(), [0; 2].map(|_| gpu.zeros::<u32>(1).unwrap()));
    let step = batch.launch(&kernel(&gpu, "mix"), one_item(), (&first, 1u32)).unwrap();
    let (mut sequence, address) = (batch.record().unwrap(), first.address());
    drop(first);
    assert_refused(sequence.set_arg(Step(1), 0, &second), "no step 1");
    assert_refused(sequence.set_arg(step, 2, 1u32), "takes 2");
    assert_refused(sequence.set_arg(step, usize::MAX, 1u32), "takes 2");
    assert_refused(sequence.set_arg(step, 0, address), "takes a buffer");
    assert_refused(sequence.set_arg(step, 0, &foreign), "another context");
    assert!(gpu.context().find(address).is_some());
    sequence.set_arg(step, 0, &second).unwrap();
    assert!(gpu.context().find(address).is_none());
    assert_refused(unsafe { small_queue(&crate::gpu()).replay(&sequence) }, "another device");
}

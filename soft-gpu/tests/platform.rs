//! What is particular to `SoftGpu` as a platform. The core's conformance suite covers the rest.

#![expect(clippy::disallowed_methods, reason = "tests may abort")]

use aqueduct_core::Error;
use aqueduct_core::platform::{BlockFlags, BlockRequest, Location, Platform, Trust};
use aqueduct_soft_gpu::{Options, SoftGpu};

fn request(bytes: u64, location: Location) -> BlockRequest {
    BlockRequest { device: 0, bytes, location, flags: BlockFlags::empty() }
}

fn gpu(memory_bytes: u64) -> SoftGpu {
    SoftGpu::new(Options { memory_bytes, ..Options::default() }).unwrap()
}

#[test]
fn all_address_spaces_draw_on_one_memory() {
    let gpu = gpu(10_000);
    let [first, second] = [(); 2].map(|()| gpu.open(Trust::Untrusted).unwrap());
    let block = first.allocate(&request(6000, Location::Device)).unwrap();
    let refusal = second.allocate(&request(4001, Location::Device));
    assert_eq!(refusal, Err(Error::OutOfMemory { bytes: 4001 }));
    second.allocate(&request(10_000, Location::Host)).unwrap();
    // SAFETY: the block is this space's, and unused.
    unsafe { first.free(&block) };
    second.allocate(&request(10_000, Location::Device)).unwrap();
}

#[test]
fn a_block_that_the_host_cannot_supply_is_an_error() {
    let space = gpu(u64::MAX).open(Trust::Trusted).unwrap();
    for bytes in [1 << 60, 1 << 63, u64::MAX] {
        let refusal = space.allocate(&request(bytes, Location::Host));
        assert_eq!(refusal, Err(Error::OutOfMemory { bytes }));
    }
}

#[test]
fn blocks_are_aligned_zeroed_and_never_adjacent() {
    let space = gpu(1 << 30).open(Trust::Trusted).unwrap();
    let allocate = |bytes| space.allocate(&request(bytes, Location::Host)).unwrap();
    let sizes = [1, 4095, 4096, 8192, 65_535, 65_536, 1 << 20];
    for block in sizes.map(allocate) {
        // SAFETY: the block is whole and unused. Dirtying it tests the blocks that reuse it.
        unsafe {
            block.host.unwrap().write_bytes(0xff, block.bytes as usize);
            space.free(&block);
        }
    }
    let mut blocks: Vec<_> = sizes.repeat(8).into_iter().map(allocate).collect();
    blocks.sort_by_key(|block| block.address);
    assert!(blocks.windows(2).all(|pair| pair[0].address + pair[0].bytes + 256 <= pair[1].address));
    for block in blocks {
        // SAFETY: nothing writes the block.
        let bytes = unsafe {
            std::slice::from_raw_parts(block.host.unwrap().as_ptr(), block.bytes as usize)
        };
        assert!(block.address % 4096 == 0 && bytes.iter().all(|&byte| byte == 0));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_block_takes_no_room_until_it_is_touched() {
    let space = gpu(1 << 30).open(Trust::Trusted).unwrap();
    assert!(space.allocate(&request(1 << 30, Location::Device)).unwrap().zeroed);
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let resident_pages: u64 = statm.split(' ').nth(1).unwrap().parse().unwrap();
    assert!(resident_pages * 4096 < 1 << 28);
}

#[test]
fn hidden_memory_has_no_host_pointer() {
    let gpu = SoftGpu::new(Options { memory_is_visible: false, ..Options::default() }).unwrap();
    let space = gpu.open(Trust::Trusted).unwrap();
    assert!(space.allocate(&request(8, Location::Device)).unwrap().host.is_none());
    assert!(space.allocate(&request(8, Location::Host)).unwrap().host.is_some());
    assert!(space.allocate(&request(8, Location::VisibleDevice)).is_err());
}

#[test]
fn devices_that_do_not_exist_are_refused() {
    for devices in [0, 65] {
        assert!(SoftGpu::new(Options { devices, ..Options::default() }).is_err());
    }
    let gpu = gpu(100);
    let space = gpu.open(Trust::Trusted).unwrap();
    let block = space.allocate(&request(8, Location::Host)).unwrap();
    assert!(space.allocate(&BlockRequest { device: 1, ..request(8, Location::Device) }).is_err());
    assert!(space.map(&block, 1).is_err() && space.map(&block, 64).is_err());
    assert!(gpu.read_clocks(1).is_err());
}

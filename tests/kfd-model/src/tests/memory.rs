use libc::{EACCES, EBUSY, EFAULT, EINTR, EINVAL, ENODEV, ENOMEM, EPERM};

use super::*;

#[test]
fn allocations_that_the_kernel_refuses() {
    let client = Client::new("bar=small,vram_mib=1,hdp=off");
    let cases = [
        (0, GTT, EINVAL),
        (PAGE, WRITABLE, EINVAL),
        (PAGE, VRAM | PUBLIC, EINVAL),
        ((1 << 20) + 1, VRAM, ENOMEM),
        (PAGE, DOORBELL, EINVAL),
        (PAGE, MMIO_REMAP, ENOMEM),
    ];
    for (bytes, flags, errno) in cases {
        assert_eq!(
            client.allocate(bytes, flags).err(),
            Some(errno),
            "{bytes} bytes with {flags:#x}"
        );
    }
    assert_eq!(client.allocate_at(0, PAGE, PAGE, USERPTR).err(), Some(EFAULT));
    assert_eq!(Client::open(Model::start("")).allocate(PAGE, GTT).err(), Some(ENODEV));
    assert_eq!(client.live("allocations"), 0);
}

#[test]
fn teardown_must_come_in_order() {
    let client = Client::new("");
    let block = client.shared(PAGE, READ_WRITE);
    let free = || client.errno(FREE_MEMORY_OF_GPU, FreeMemory { handle: block.handle });
    assert_eq!(free(), EBUSY);
    assert_eq!(client.on_gpus(UNMAP_MEMORY_FROM_GPU, block, &[0]), (0, 1));
    assert_eq!(client.on_gpus(UNMAP_MEMORY_FROM_GPU, block, &[0]), (EINVAL, 0));
    assert_eq!([free(), free()], [0, EINVAL]);
    assert_eq!(client.on_gpus(MAP_MEMORY_TO_GPU, block, &[0]), (ENOMEM, 0));
    assert_eq!([client.live("allocations"), client.live("cpu_mappings")], [0, 1]);
    let page = client.give_event_page();
    assert_eq!(client.errno(FREE_MEMORY_OF_GPU, FreeMemory { handle: page.handle }), EPERM);
}

#[test]
fn bad_addresses_surface_only_when_mapped() {
    let client = Client::new("");
    let first = client.shared(2 * PAGE, READ_WRITE);
    for address in [0, first.address + PAGE, first.address - PAGE, reserve(3 * PAGE) + 64, 1 << 48]
    {
        let block = client.allocate_at(0, address, 2 * PAGE, GTT).unwrap();
        assert_eq!(client.on_gpus(MAP_MEMORY_TO_GPU, block, &[0]), (EINVAL, 0), "{address:#x}");
    }
}

#[test]
fn a_failed_or_interrupted_map_keeps_what_it_has_done() {
    let client = Client::new("gpus=2,bar=small");
    let [vram, host] = [VRAM, GTT].map(|kind| client.allocate(PAGE, kind).unwrap());
    assert_eq!(client.on_gpus(MAP_MEMORY_TO_GPU, vram, &[0, 1]), (EINVAL, 1));
    client.model.obey("interrupt 1").unwrap();
    assert_eq!(client.on_gpus(MAP_MEMORY_TO_GPU, host, &[0, 1]), (EINTR, 2));
    assert_eq!(client.live("gpu_mappings"), 3);
}

#[test]
fn only_the_acquired_file_maps_a_buffer_and_never_user_memory() {
    let client = Client::new("");
    let [block, user] = [GTT, USERPTR].map(|kind| client.allocate(PAGE, kind).unwrap());
    let mmap = |fd, block: Block, bytes| client.mmap(fd, reserve(bytes), bytes, block.offset).err();
    assert_eq!(mmap(client.open_render(0), block, PAGE), Some(EACCES));
    assert_eq!(mmap(client.render[0], block, 2 * PAGE), Some(EINVAL));
    assert_eq!(mmap(client.render[0], user, PAGE), Some(EPERM));
    assert_eq!(mmap(client.render[0], block, PAGE), None);
}

#[test]
fn an_import_keeps_the_exported_memory_in_use() {
    let client = Client::new("vram_mib=1");
    let original = client.allocate(1 << 20, VRAM).unwrap();
    let export = ExportDmabuf { handle: original.handle, ..Default::default() };
    let dmabuf_fd = client.call(EXPORT_DMABUF, export).unwrap().dmabuf_fd;
    let import =
        ImportDmabuf { va_addr: reserve(1 << 20), handle: 0, gpu_id: client.id(0), dmabuf_fd };
    let alias = client.call(IMPORT_DMABUF, import).unwrap();
    // SAFETY: the descriptor is the test's own.
    client.model.files.close(dmabuf_fd as i32, || unsafe { libc::close(dmabuf_fd as i32) });
    for handle in [original.handle, alias.handle] {
        assert_eq!(client.allocate(PAGE, VRAM).err(), Some(ENOMEM));
        client.call(FREE_MEMORY_OF_GPU, FreeMemory { handle }).unwrap();
    }
    assert!(client.allocate(1 << 20, VRAM).is_ok());
}

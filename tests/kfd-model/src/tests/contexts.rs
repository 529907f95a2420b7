use libc::{EBUSY, EEXIST, EINVAL, ENOMEM, ENOTTY, EOPNOTSUPP, EPERM, ETIMEDOUT};

use super::*;

#[test]
fn a_second_open_joins_the_primary_context() {
    let first = Client::new("gpus=2,abi=1.14");
    let second = Client::open(first.model);
    assert_eq!(second.acquire(0, first.render[0]), Ok(()));
    assert_eq!(second.acquire(0, second.open_render(0)), Err(EBUSY));
    assert_eq!(second.errno(CREATE_PROCESS, ()), ENOTTY);
    assert_eq!(first.live("contexts"), 1);
}

#[test]
fn a_secondary_context_lives_until_its_last_descriptor_and_mapping_go() {
    let primary = Client::new("");
    let secondary = Client::open(primary.model);
    assert_eq!([(); 2].map(|()| secondary.errno(CREATE_PROCESS, ())), [0, EINVAL]);
    assert_eq!(secondary.acquire(0, primary.render[0]), Err(EINVAL));
    let secondary = secondary.acquire_all();
    assert_eq!(secondary.allocate(PAGE, USERPTR).err(), Some(EOPNOTSUPP));
    let queue = secondary.call(CREATE_QUEUE, secondary.queue_args()).unwrap();
    let offset = queue.doorbell_offset & !0x1fff;
    assert_eq!(secondary.mmap(secondary.kfd, reserve(PAGE), PAGE, offset), Err(EINVAL));
    let doorbells = secondary.mmap(secondary.kfd, reserve(8192), 8192, offset).unwrap() as usize;

    let files = &primary.model.files;
    // SAFETY: both descriptors are the test's own.
    unsafe {
        for fd in [libc::dup(secondary.kfd), secondary.kfd] {
            files.close(fd, || libc::close(fd));
        }
    }
    files.forget_mappings(doorbells..doorbells + 4096);
    assert_eq!([primary.live("contexts"), primary.live("queues")], [2, 1]);
    files.forget_mappings(doorbells + 4096..doorbells + 8192);
    assert_eq!(["contexts", "queues", "allocations"].map(|what| primary.live(what)), [1, 0, 0]);
}

#[test]
fn modes_must_be_set_before_the_first_queue() {
    let client = Client::new("");
    let enable = RuntimeEnable { mode_mask: 1, ..Default::default() };
    assert_eq!(client.errno(SET_XNACK_MODE, SetXnackMode { xnack_enabled: 1 }), EPERM);
    assert_eq!(client.errno(RUNTIME_ENABLE, enable), ETIMEDOUT);
    client.allocate(PAGE, GTT).unwrap();
    assert_eq!([(); 2].map(|()| client.errno(RUNTIME_ENABLE, enable)), [0, EBUSY]);
    client.call(RUNTIME_ENABLE, RuntimeEnable::default()).unwrap();
    client.call(CREATE_QUEUE, client.queue_args()).unwrap();
    assert_eq!(client.errno(RUNTIME_ENABLE, enable), EEXIST);
    assert_eq!(client.errno(SET_XNACK_MODE, SetXnackMode { xnack_enabled: 0 }), EBUSY);
}

#[test]
fn a_hidden_gpu_is_listed_but_has_no_aperture() {
    let client = Client::open(Model::start("gpus=3,hidden=1"));
    assert!(client.model.tree.join(crate::sysfs::node_folder(1)).is_dir());
    let count =
        client.call(GET_PROCESS_APERTURES_NEW, GetApertures::default()).unwrap().num_of_nodes;
    assert_eq!((count, client.acquire(1, client.open_render(0))), (2, Err(EINVAL)));
}

#[test]
fn an_injected_failure_hits_the_chosen_call_once() {
    let client = Client::new("");
    client.model.obey("fail 2 12 ALLOC_MEMORY_OF_GPU").unwrap();
    client.call(GET_VERSION, GetVersion::default()).unwrap();
    assert_eq!([(); 3].map(|()| client.allocate(PAGE, GTT).err()), [None, Some(ENOMEM), None]);
    assert_eq!(client.live("allocations"), 2);
    assert!(client.model.obey("fail 1 12 NO_SUCH_CALL").is_err());
}

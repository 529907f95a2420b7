use libc::{EBUSY, EFAULT, EINVAL, ENOMEM, ENOSPC, EPERM};

use super::*;

/// Long enough for anything that is going to happen.
const PATIENCE_MS: u32 = 60_000;

fn word_at(address: u64) -> &'static AtomicU64 {
    Block { address, handle: 0, offset: 0 }.word(0)
}

impl Client {
    /// Makes the queue, and rings it for one packet.
    fn run(&self, args: CreateQueue, packet: [u64; 8]) {
        let offset = self.call(CREATE_QUEUE, args).unwrap().doorbell_offset;
        let doorbells = self.mmap(self.kfd, reserve(8192), 8192, offset & !0x1fff).unwrap();
        word_at(args.write_pointer_address).store(1, SeqCst);
        for (index, word) in packet.into_iter().enumerate().rev() {
            word_at(args.ring_base_address + index as u64 * 8).store(word, SeqCst);
        }
        word_at(doorbells + (offset & 0x1fff)).store(0, SeqCst);
    }

    /// Returns once the hardware has done all that it can, on whichever thread.
    fn settle(&self) {
        while self.model.device.step(100_000) != aqueduct_soft_gpu::device::Progress::Idle {}
    }
}

/// A barrier-and packet.
fn barrier(dependency: u64, completion: u64) -> [u64; 8] {
    [3, dependency, 0, 0, 0, 0, 0, completion]
}

#[test]
fn each_buffer_must_be_a_mapping_of_exactly_its_size() {
    let client = Client::new("");
    let valid = client.queue_args();
    let two_pages = client.shared(2 * PAGE, READ_WRITE).address;
    let unmapped = client.allocate(PAGE, READ_WRITE).unwrap().address;
    let user = client.allocate(PAGE, USERPTR).unwrap();
    client.on_gpus(MAP_MEMORY_TO_GPU, user, &[0]);
    let cases = [
        (CreateQueue { ring_size: 3000, ..valid }, EINVAL),
        (CreateQueue { ring_base_address: two_pages, ..valid }, EINVAL),
        (CreateQueue { ring_base_address: two_pages, ring_size: 1024, ..valid }, EINVAL),
        (CreateQueue { ring_base_address: unmapped, ..valid }, EINVAL),
        (CreateQueue { read_pointer_address: two_pages, ..valid }, EINVAL),
        (CreateQueue { write_pointer_address: two_pages + PAGE, ..valid }, EINVAL),
        (CreateQueue { write_pointer_address: user.address, ..valid }, EPERM),
        (CreateQueue { eop_buffer_size: 2048, ..valid }, EINVAL),
        (CreateQueue { ctl_stack_size: 0xb000, ..valid }, EINVAL),
        (CreateQueue { ctx_save_restore_size: 0x2be_9000, ..valid }, EINVAL),
        (CreateQueue { ctx_save_restore_size: 0x2be_b000, ..valid }, EINVAL),
        (CreateQueue { queue_percentage: 101, ..valid }, EINVAL),
        (CreateQueue { queue_priority: 16, ..valid }, EINVAL),
        (CreateQueue { queue_type: 9, ..valid }, 524),
        (CreateQueue { eop_buffer_address: 0, ..valid }, 0),
        (valid, 0),
    ];
    for (index, (args, errno)) in cases.into_iter().enumerate() {
        assert_eq!(client.errno(CREATE_QUEUE, args), errno, "case {index}");
    }
}

#[test]
fn queues_are_limited_and_pin_their_buffers() {
    let client = Client::new("");
    let ring = client.shared(PAGE, READ_WRITE | EXECUTABLE);
    let aql = CreateQueue { ring_base_address: ring.address, ..client.queue_args() };
    let sdma = CreateQueue { queue_type: QUEUE_SDMA, ..aql };
    for (args, limit, errno) in [(sdma, 12, ENOMEM), (aql, 127 - 12, ENOSPC)] {
        assert!((0..limit).all(|_| client.errno(CREATE_QUEUE, args) == 0));
        assert_eq!(client.errno(CREATE_QUEUE, args), errno);
    }
    let set_mask = |queue_id, mask: &u32| {
        let cu_mask_ptr = std::ptr::from_ref(mask) as u64;
        client.errno(SET_CU_MASK, SetCuMask { queue_id, num_cu_mask: 32, cu_mask_ptr })
    };
    assert_eq!(
        [set_mask(20, &0b1100), set_mask(20, &0b0110), set_mask(200, &3)],
        [0, EINVAL, EFAULT]
    );
    for queue_id in 0..127 {
        assert_eq!(client.on_gpus(UNMAP_MEMORY_FROM_GPU, ring, &[0]).0, EBUSY);
        client.call(DESTROY_QUEUE, DestroyQueue { queue_id, pad: 0 }).unwrap();
    }
    assert_eq!(client.on_gpus(UNMAP_MEMORY_FROM_GPU, ring, &[0]).0, 0);
}

#[test]
fn a_completion_wakes_its_event_until_a_fault_evicts_the_context_for_good() {
    let client = Client::new("");
    let (mailboxes, signal) = (client.give_event_page(), client.shared(PAGE, READ_WRITE));
    let [event, fault] = [EVENT_SIGNAL, EVENT_MEMORY].map(|kind| client.event(kind).unwrap());
    let mailbox = mailboxes.address + u64::from(event) * 8;
    for (index, value) in [1, 2, mailbox, event.into()].into_iter().enumerate() {
        signal.word(index as u64 * 8).store(value, SeqCst);
    }
    client.run(client.queue_args(), barrier(0, signal.address));
    assert_eq!(client.wait(event, 1, PATIENCE_MS), Ok(Some([2, 0, 0, 0])));
    assert_eq!([signal.word(8), word_at(mailbox)].map(|word| word.load(SeqCst)), [1, u64::MAX]);

    client.run(client.queue_args(), barrier(0x1234_5640, 0));
    let not_present_at_page = [1, 0, 0x1234_5000, client.id(0).into()];
    assert_eq!(client.wait(fault, 0, PATIENCE_MS), Ok(Some(not_present_at_page)));
    client.run(client.queue_args(), barrier(0, signal.address));
    client.settle();
    assert_eq!((client.wait(event, 2, 5), signal.word(8).load(SeqCst)), (Ok(None), 1));
}

#[test]
fn exceptions_need_the_runtime_enabled_and_traps_a_handler_too() {
    const TRAP: u64 = 1 << (2 - 1);
    const BAD_DIMENSIONS: u64 = 1 << (16 - 1);
    let cases = [
        (false, true, 1, 0),
        (true, false, 1, 0),
        (true, true, 1, TRAP),
        (false, false, 0, 0),
        (true, false, 0, BAD_DIMENSIONS),
    ];
    for (enables_runtime, has_handler, dimensions, expected) in cases {
        let client = Client::new("icache=lax");
        client.give_event_page();
        let mode_mask = enables_runtime.into();
        client.call(RUNTIME_ENABLE, RuntimeEnable { mode_mask, ..Default::default() }).unwrap();
        // A descriptor, and 256 bytes on its kernel: `s_trap 2`.
        let code = client.shared(PAGE, GTT | EXECUTABLE);
        code.word(16).store(256, SeqCst);
        code.word(256).store(0xbf90_0002, SeqCst);
        if has_handler {
            let handler = SetTrapHandler {
                tba_addr: code.address + 512,
                gpu_id: client.id(0),
                ..Default::default()
            };
            client.call(SET_TRAP_HANDLER, handler).unwrap();
        }
        let (args, event) = (client.queue_args(), client.event(EVENT_SIGNAL).unwrap());
        let error_word = client.shared(PAGE, READ_WRITE);
        word_at(args.ctx_save_restore_address + 0x18).store(error_word.address, SeqCst);
        word_at(args.ctx_save_restore_address + 0x20).store(event.into(), SeqCst);

        let ones = 1 << 32 | 1;
        client.run(
            args,
            [2 | dimensions << 16 | 1 << 32 | 1 << 48, ones, ones, 0, code.address, 0, 0, 0],
        );
        client.settle();
        let timeout = if expected == 0 { 20 } else { PATIENCE_MS };
        assert_eq!(client.wait(event, 1, timeout).unwrap().is_some(), expected != 0);
        assert_eq!(error_word.word(0).load(SeqCst), expected);
    }
}

//! Finding GPUs, and touching no more than is needed.

use aqueduct_linux::platform::{LinkKind, Node};
use aqueduct_linux::{Choice, Trust, select};

use crate::{assert_fails, compute, gpu, machine, model, open};

/// The figures are AMD's, for the RX 7900 XTX, MI300X and Radeon Instinct MI50.
#[test]
fn cards_are_described() {
    model::on(&["gfx1100", "gfx942", "gfx906,bar=small"], |description| {
        let selection = select(Choice::Auto).unwrap();
        let [info] = selection.machine.devices() else { panic!("one GPU") };
        let expected = match description {
            "gfx1100" => (96, 6, 1, 24, true),
            "gfx942" => (304, 32, 8, 192, true),
            _ => (60, 4, 1, 16, false),
        };
        let (units, gib) = (info.compute_units, info.memory_bytes >> 30);
        assert_eq!((units, info.shader_engines, info.xccs, gib, info.memory_is_visible), expected);
        assert!(description.starts_with(&info.gfx.to_string()));
        assert_eq!((info.group_aperture, info.private_aperture), (1 << 48, 2 << 48));
        assert_eq!(info.link_to(Node::Device(0)).unwrap().hops, 0);
        assert_eq!(info.link_to(Node::Host).unwrap().kind, LinkKind::Pcie);
        assert!(!selection.fell_back && !info.software);
    });
}

#[test]
fn links_lead_only_to_peers_that_can_be_reached() {
    let machines = ["gfx942,gpus=8,hidden=0", "gpus=2", "gpus=3,hidden=1", "gpus=2,bar=small"];
    model::on(&machines, |description| {
        let machine = machine();
        let expected = match description {
            "gpus=2" | "gpus=3,hidden=1" => (2, Some(LinkKind::Pcie)),
            "gpus=2,bar=small" => (2, None),
            _ => (7, Some(LinkKind::Xgmi)),
        };
        let last = machine.devices().len() - 1;
        let link = machine.devices()[0].link_to(Node::Device(last));
        assert_eq!((last + 1, link.map(|link| link.kind)), expected);
    });
}

#[test]
fn an_unusable_driver_is_an_error_that_names_the_cure() {
    let machines = ["abi=1.11", "open_errno=13", "open_errno=1", "hidden=0", "gpus=0"];
    model::on(&machines, |machine| {
        let cure = match machine {
            "abi=1.11" => "Linux 6.6",
            "open_errno=13" => "group",
            "gpus=0" => "amdgpu driver",
            _ => "cgroup",
        };
        assert_fails(select(Choice::Auto), &[cure, "AQUEDUCT_DEVICE=soft"]);
        assert_fails(select(Choice::Gpu(0)), &[cure]);
    });
}

#[test]
fn without_a_driver_only_auto_falls_back() {
    model::on(&["open_errno=2"], |_| {
        let selection = select(Choice::Auto).unwrap();
        assert!(selection.fell_back && selection.machine.devices()[0].software);
        assert_fails(select(Choice::Gpu(0)), &["no /dev/kfd"]);
    });
}

#[test]
fn an_index_past_the_last_gpu_is_refused() {
    model::on(&["gpus=2"], |_| assert_fails(select(Choice::Gpu(2)), &["no GPU 2", "found 2"]));
}

#[test]
fn opening_makes_two_ioctls_and_opening_again_none() {
    model::on(&["gpus=8"], |_| {
        let _gpu = gpu();
        assert_eq!(model::ioctls(), 2);
        let _machine = machine();
        assert_eq!(model::ioctls(), 2);
    });
}

#[test]
fn using_one_gpu_of_64_touches_no_other_but_to_wake_those_that_the_driver_will_ask() {
    model::on(&["gfx942,gpus=64", "gfx1100,gpus=64"], |description| {
        let gpu = machine().open(40).unwrap();
        let (queue, done) = (gpu.queue().unwrap(), gpu.signal(1).unwrap());
        queue.wait(queue.signal(&done).unwrap(), None).unwrap();
        let calls = model::command("stats")["ioctls_by_gpu"].take();
        let to_wake = if description.starts_with("gfx11") { 2 } else { 0 };
        assert!((0..64).all(|gpu| (calls[gpu] == to_wake) != (gpu == 40)), "{calls}");
    });
}

#[test]
fn a_guest_with_a_context_of_its_own_wakes_no_other_gpu() {
    model::on(&["gpus=2"], |_| {
        compute(&open(Trust::Untrusted).unwrap()).unwrap();
        assert_eq!(model::command("stats")["ioctls_by_gpu"][1], 0);
    });
}

#[test]
fn the_clock_of_an_unused_gpu_runs() {
    model::on(&["gpus=2"], |_| {
        let machine = machine();
        let [first, second] = [(); 2].map(|()| machine.clocks(1).unwrap().gpu_ticks);
        assert!(first < second);
    });
}

#[test]
fn opening_and_copying_make_no_compute_queue() {
    model::on(&["bar=small"], |_| {
        const SDMA: u32 = 1;
        let buffer = gpu().buffer_from(&[7u8; 100]).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [7; 100]);
        let queues = model::logged("CREATE_QUEUE");
        assert!(matches!(&queues[..], [queue] if queue["args"]["queue_type"] == SDMA));
    });
}

#[test]
fn opening_and_closing_again_and_again_holds_nothing_more() {
    model::on(&["abi=1.14", "abi=1.19"], |_| {
        let round = |trust| {
            compute(&open(trust).unwrap()).unwrap();
            model::holdings()
        };
        let first = round(Trust::Trusted);
        for trust in [Trust::Untrusted, Trust::Trusted].repeat(10) {
            assert_eq!(round(trust), first);
        }
    });
}

#[test]
fn the_tick_rate_is_the_boards() {
    model::on(&["gfx906", "gfx1151"], |card| {
        let expected = if card == "gfx906" { 25_000_000 } else { 99_810_000 };
        let machine = machine();
        let (before, clocks) = (machine.now_ns(), machine.clocks(0).unwrap());
        assert_eq!(clocks.gpu_hz, expected);
        assert!((before..=machine.now_ns()).contains(&clocks.cpu_ns));
    });
}

#[test]
fn a_kernel_that_miscounts_gfx1151s_registers_is_named() {
    model::on(&["gfx1151,abi=1.16"], |_| {
        model::command(format!("fail 1 {} CREATE_QUEUE", nix::libc::EINVAL));
        assert_fails(gpu().queue(), &["CREATE_QUEUE", "errno 22", "cwsr_size"]);
    });
}

#[test]
fn lds_counts_as_cleared_only_where_the_driver_enforces_isolation() {
    const CLEARED: &str = "gfx942,isolation=on";
    let machines = [CLEARED, "gfx942", "gfx906,isolation=on", "gfx906,isolation=on,abi=1.17"];
    model::on(&machines, |description| {
        assert_eq!(machine().devices()[0].clears_lds, description == CLEARED);
    });
}

//! The Arm board, at EL1: the generic timer, a GICv3, a PL011 UART, PSCI and semihosting.

use core::fmt::{self, Write};
use core::ptr::NonNull;

use aarch64_cpu::asm::{barrier, wfi};
use aarch64_cpu::registers::{
    CNTFRQ_EL0, CNTV_CTL_EL0, CNTV_CVAL_EL0, CNTVCT_EL0, ELR_EL1, ESR_EL1, FAR_EL1, MPIDR_EL1,
    Readable, Writeable,
};
use aarch64_paging::descriptor::El1Attributes as Page;
use aarch64_rt::{ExceptionHandlers, InitialPagetable, RegisterStateRef, Stack};
use arm_gic::gicv3::{GicCpuInterface, GicV3, SgiTarget, SgiTargetGroup};
use arm_gic::{IntId, InterruptGroup, UniqueMmioPointer};
use arm_pl011_uart::Uart;
use qemu_exit::QEMUExit;
use spin::{Once, mutex::SpinMutex};

use super::Hart;

const GIC_DISTRIBUTOR: usize = 0x800_0000;
const GIC_REDISTRIBUTORS: usize = 0x80a_0000;
const UART: usize = 0x900_0000;
const RAM: usize = 0x4000_0000;

const FROM_OTHER_HART: IntId = IntId::sgi(0);
const VIRTUAL_TIMER: IntId = IntId::ppi(11);
const STACK_PAGES: usize = 64;

// Atomics and unaligned accesses need normal memory, and so the MMU. The first gibibyte holds the
// devices and the second the RAM; the indices select those kinds in the default MAIR.
aarch64_rt::initial_pagetable!({
    let mapped = Page::VALID.union(Page::ACCESSED);
    let mut gibibytes = [0; 512];
    gibibytes[0] = mapped.union(Page::ATTRIBUTE_INDEX_0).union(Page::PXN).union(Page::UXN).bits();
    gibibytes[1] = mapped.union(Page::ATTRIBUTE_INDEX_1).union(Page::INNER_SHAREABLE).bits() | RAM;
    InitialPagetable(gibibytes)
});

aarch64_rt::entry!(start, STACK_PAGES);

fn start(_: u64, _: u64, _: u64, _: u64) -> ! {
    // SAFETY: for an ELF image QEMU puts the tree at the start of RAM, which the image leaves free.
    unsafe { super::boot_by_device_tree(RAM) }
}

struct Exceptions;

aarch64_rt::exception_handlers!(Exceptions);

impl ExceptionHandlers for Exceptions {
    extern "C" fn sync_current(_: RegisterStateRef) {
        panic!("exception {:#x} at {:#x}, value {:#x}", ESR_EL1.get(), ELR_EL1.get(), FAR_EL1.get())
    }
}

const fn registers<T>(address: usize) -> NonNull<T> {
    NonNull::new(address as *mut T).expect("no device is at address 0")
}

pub fn current_hart() -> Hart {
    if MPIDR_EL1.read(MPIDR_EL1::Aff0) == 0 { Hart::Host } else { Hart::Gpu }
}

pub fn start_gpu_hart() {
    static mut STACK: Stack<STACK_PAGES> = Stack::new();
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let (hart, stack) = (Hart::Gpu as u64, &raw mut STACK);
        // SAFETY: this runs once, so the stack is that hart's alone.
        unsafe { aarch64_rt::start_core::<smccc::Hvc, _, _>(hart, stack, || crate::gpu_main()) }
            .expect("PSCI should start the second hart");
    });
}

pub fn timer_hz() -> u64 {
    CNTFRQ_EL0.get()
}

pub fn timer_ticks() -> u64 {
    // Otherwise the processor may read the counter ahead of earlier instructions.
    barrier::isb(barrier::SY);
    CNTVCT_EL0.get()
}

/// Lets the timer and the other hart end this hart's idling.
pub fn enable_wake_ups() {
    static GIC: Once<SpinMutex<GicV3>> = Once::new();
    let hart = current_hart() as usize;
    let gic = GIC.call_once(|| {
        // SAFETY: the GIC is there, and this is its only driver.
        let mut gic = unsafe {
            let distributor = UniqueMmioPointer::new(registers(GIC_DISTRIBUTOR));
            GicV3::new(distributor, registers(GIC_REDISTRIBUTORS), 2)
        }
        .expect("the board should have a GICv3");
        gic.setup(hart);
        SpinMutex::new(gic)
    });
    let mut gic = gic.lock();
    gic.init_cpu(hart);
    for interrupt in [FROM_OTHER_HART, VIRTUAL_TIMER] {
        gic.enable_interrupt(interrupt, Some(hart), true).expect("each hart has both interrupts");
    }
    GicCpuInterface::set_priority_mask(u8::MAX);
    GicCpuInterface::enable_group1(true);
    barrier::isb(barrier::SY);
}

/// Idles until the timer reaches `alarm`. Returns whether the other hart interrupted.
pub fn idle_until(alarm: Option<u64>) -> bool {
    if let Some(alarm) = alarm {
        CNTV_CVAL_EL0.set(alarm);
        CNTV_CTL_EL0.write(CNTV_CTL_EL0::ENABLE::SET);
        barrier::isb(barrier::SY);
    }
    wfi();
    CNTV_CTL_EL0.write(CNTV_CTL_EL0::ENABLE::CLEAR);
    barrier::isb(barrier::SY);
    let mut interrupted = false;
    GicCpuInterface::handle_interrupt(InterruptGroup::Group1, |id| {
        interrupted = id == FROM_OTHER_HART;
    });
    barrier::dsb(barrier::SY);
    interrupted
}

pub fn interrupt(hart: Hart) {
    let target_list = 1 << hart as u16;
    let target = SgiTarget::List { affinity3: 0, affinity2: 0, affinity1: 0, target_list };
    // Rust's fences order memory alone, which would let the interrupt overtake its news.
    barrier::dsb(barrier::ISHST);
    GicCpuInterface::send_sgi(FROM_OTHER_HART, target, SgiTargetGroup::CurrentGroup1)
        .expect("the interrupt is software-generated");
    barrier::isb(barrier::SY);
}

pub fn print(text: fmt::Arguments) {
    // SAFETY: the UART is there, and this is its only driver.
    let open = || SpinMutex::new(Uart::new(unsafe { UniqueMmioPointer::new(registers(UART)) }));
    static CONSOLE: Once<SpinMutex<Uart>> = Once::new();
    let _nowhere_to_report = CONSOLE.call_once(open).lock().write_fmt(text);
}

pub fn exit(status: u32) -> ! {
    qemu_exit::AArch64::new().exit(status)
}

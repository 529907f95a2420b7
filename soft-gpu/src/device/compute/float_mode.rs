//! Keeps the host's floating-point settings away from kernels.
//!
//! A C program that is built with `-ffast-math` flushes denormals in all its threads, and some
//! programs unmask exceptions or change the rounding. Kernels run on those threads.

/// Runs `work` under the IEEE defaults, and then restores the thread's settings.
#[inline]
pub fn with_default_float_mode<T>(work: impl FnOnce() -> T) -> T {
    let theirs = register::read();
    if register::is_default(theirs) {
        return work();
    }
    register::write(register::DEFAULT);
    let result = work();
    register::write(theirs);
    result
}

/// `MXCSR`
#[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
mod register {
    use core::arch::asm;

    pub const DEFAULT: u32 = 0x1f80;

    /// The low six bits only record past exceptions.
    pub fn is_default(value: u32) -> bool {
        value & !0x3f == DEFAULT
    }

    pub fn read() -> u32 {
        let mut value = 0;
        // SAFETY: the instruction writes the four bytes of `value`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u32) {
        // SAFETY: the value is what Rust assumes, or what the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

/// `FPCR`
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod register {
    use core::arch::asm;

    pub const DEFAULT: u64 = 0;

    pub fn is_default(value: u64) -> bool {
        value == DEFAULT
    }

    pub fn read() -> u64 {
        let value;
        // SAFETY: the instruction only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u64) {
        // SAFETY: the value is what Rust assumes, or what the thread came with.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack, preserves_flags)) };
    }
}

/// Elsewhere the settings are taken to be the defaults.
#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse"),
    all(target_arch = "aarch64", target_feature = "neon")
)))]
mod register {
    pub const DEFAULT: u32 = 0;

    pub fn is_default(value: u32) -> bool {
        value == DEFAULT
    }

    pub fn read() -> u32 {
        DEFAULT
    }

    pub fn write(_: u32) {}
}

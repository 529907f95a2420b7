//! What machine code can see of the device around it.

/// A mapped range of GPU addresses, and the host memory behind it.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first GPU address.
    pub base: u64,
    /// The exact length in bytes. Every region is readable.
    pub len: u64,
    /// The host address of the first byte.
    pub host: *mut u8,
    /// Whether stores and atomics are allowed.
    pub writable: bool,
    /// Whether instructions may be fetched.
    pub executable: bool,
}

/// One GPU address space.
///
/// # Safety
///
/// The `len` bytes at `host` of each [`Region`] returned must stay allocated, readable and, if the
/// region says so, writable, until the [`ComputeUnit::run`](crate::ComputeUnit::run) call that
/// asked for it returns. Other threads may access them meanwhile, but no Rust reference to plain
/// data may point there. If they end inside an aligned 4-byte word, the same holds for the rest of
/// that word, which an atomic may access but will neither change nor reveal.
pub unsafe trait Memory {
    /// The region that holds `address`. Answers are remembered for the rest of one `run` call.
    fn region(&self, address: u64) -> Option<Region>;

    /// The device's constant-rate clock, in ticks.
    fn clock(&self) -> u64;
}

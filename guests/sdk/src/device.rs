//! Devices and the code that they load.

use crate::{
    Buffer, DeviceInfo, Kernel, Launch, Pod, Queue, Result, Sequence, Signal, buffer::bytes, raw,
};

/// A GPU that the host granted.
#[derive(Debug)]
pub struct Device(raw::Device);

impl Device {
    /// The number of devices that were granted.
    pub fn count() -> u32 {
        raw::device_count()
    }

    /// A granted device. The first has the index 0.
    pub fn open(index: u32) -> Result<Self> {
        raw::open(index).map(Self)
    }

    /// The fixed facts about the device.
    pub fn info(&self) -> Result<DeviceInfo> {
        self.0.info()
    }

    /// Loads the code that the host granted under this name, as `--code` does.
    pub fn load(&self, name: &str) -> Result<Program> {
        self.0.load(name).map(Program)
    }

    /// Loads a code object of the guest's own, which `--allow-guest-code` permits.
    pub fn load_bytes(&self, code: &[u8]) -> Result<Program> {
        self.0.load_bytes(code).map(Program)
    }

    /// Allocates `len` elements of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let size = bytes::<T>(len);
        Ok(Buffer::new(self.0.zeros(size)?, size))
    }

    /// Allocates a copy of `elements`.
    pub fn buffer_from<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer::new(self.0.upload(bytemuck::cast_slice(elements))?, bytes::<T>(elements.len())))
    }

    /// Creates a queue.
    pub fn queue(&self) -> Result<Queue> {
        self.0.create_queue().map(Queue)
    }

    /// Creates a signal.
    pub fn signal(&self, value: i64) -> Result<Signal> {
        self.0.create_signal(value)
    }

    /// Checks and encodes launches once, for [`Queue::replay`].
    pub fn record(&self, launches: &[Launch]) -> Result<Sequence> {
        self.0.create_sequence(launches)
    }

    /// Reads the device's clock, which `--allow-timestamps` permits.
    pub fn ticks(&self) -> Result<u64> {
        self.0.ticks()
    }

    /// Converts ticks of the device's clock to nanoseconds on the host's.
    pub fn ticks_to_ns(&self, ticks: &[u64]) -> Result<Vec<u64>> {
        self.0.ticks_to_ns(ticks)
    }
}

/// Loaded GPU code. Its kernels and variables may outlive it.
#[derive(Debug)]
pub struct Program(raw::Program);

impl Program {
    /// The names of the kernels that were granted.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.0.kernel_names()
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.0.kernel(name)
    }

    /// The memory of a global variable.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        Buffer::checked(self.0.variable(name)?, name)
    }
}

//! What a platform can find out about a device when asked.

/// Facts that only tools and reports need. What a platform does not know is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceDetails {
    /// The device's place in the driver's list of CPUs and GPUs.
    pub node: u32,
    /// The driver's own name for it.
    pub driver_id: u32,
    /// A serial number.
    pub unique_id: u64,
    /// The PCI device id.
    pub chip_id: u32,
    /// The revision of the chip.
    pub revision: u32,
    /// The driver's number for the chip's family.
    pub family: u32,
    /// The PCI domain.
    pub pci_domain: u32,
    /// The PCI bus, device and function, in 8, 5 and 3 bits.
    pub pci_location: u32,
    /// The SIMD units of one compute unit.
    pub simds_per_cu: u32,
    /// The shader arrays of one shader engine.
    pub arrays_per_engine: u32,
    /// The address watch points that a debugger can set.
    pub watch_points: u32,
    /// The highest clock of the compute units.
    pub clock_mhz: u32,
    /// The highest clock of the device's memory.
    pub memory_clock_mhz: u32,
    /// The width of its bus.
    pub memory_bits: u32,
    /// The size of one data cache of each level.
    pub cache_bytes: [u32; 4],
    /// The size of a line of the second level.
    pub cache_line_bytes: u32,
    /// The copy engines that reach the host.
    pub copy_engines: u32,
    /// Those that only reach other devices.
    pub peer_copy_engines: u32,
    /// The version of the command processor's firmware.
    pub firmware: u32,
    /// The version of the copy engines' firmware.
    pub copy_firmware: u32,
}

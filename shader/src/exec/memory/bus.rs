//! Turns GPU addresses into host pointers, with a small cache of regions.

use crate::{Access, FaultKind, Instruction, Memory, Region, WaveSize};

const CACHED: usize = 8;

const NO_REGION: Region =
    Region { base: 0, len: 0, host: core::ptr::null_mut(), writable: false, executable: false };

pub struct Bus<'a> {
    memory: &'a dyn Memory,
    regions: [Region; CACHED],
    misses: usize,
}

impl Region {
    #[inline(always)]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) < self.len
    }

    /// Where `address` would be on the host. It need not lie in the region.
    #[inline(always)]
    pub(crate) fn host_of(&self, address: u64) -> *mut u8 {
        self.host.wrapping_add(address.wrapping_sub(self.base) as usize)
    }

    /// The bytes from `address`, which lies in the region, to its end.
    #[inline(always)]
    pub(crate) fn room_from(&self, address: u64) -> u64 {
        self.len - address.wrapping_sub(self.base)
    }

    #[inline(always)]
    pub(crate) fn allows(&self, access: Access) -> bool {
        match access {
            Access::Read => true,
            Access::Write => self.writable,
            Access::Execute => self.executable,
        }
    }
}

impl<'a> Bus<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, regions: [NO_REGION; CACHED], misses: 0 }
    }

    pub fn clock(&self) -> u64 {
        self.memory.clock()
    }

    /// The region that holds `address`.
    #[inline(always)]
    pub fn region(&mut self, address: u64) -> Option<Region> {
        for region in &self.regions {
            if region.holds(address) {
                return Some(*region);
            }
        }
        self.look_up(address)
    }

    #[cold]
    fn look_up(&mut self, address: u64) -> Option<Region> {
        let region = self.memory.region(address).filter(|region| region.holds(address))?;
        self.regions[self.misses % CACHED] = region;
        self.misses = self.misses.wrapping_add(1);
        Some(region)
    }

    /// A pointer that is good for this access to `len` bytes.
    #[inline(always)]
    pub fn resolve(
        &mut self,
        address: u64,
        len: u64,
        access: Access,
    ) -> Result<*mut u8, FaultKind> {
        let size = len as u32;
        match self.region(address).filter(|region| region.room_from(address) >= len) {
            Some(region) if region.allows(access) => Ok(region.host_of(address)),
            Some(_) => Err(FaultKind::Denied { address, size, access }),
            None => Err(FaultKind::Unmapped { address, size, access }),
        }
    }

    /// Fills the start of `bytes` from `address`, as far as its region goes, and says how far.
    pub fn read_some(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        let Some(region) = self.region(address) else { return 0 };
        let len = region.room_from(address).min(bytes.len() as u64) as usize;
        // SAFETY: the region has `len` bytes from there, and `bytes` has room for them.
        unsafe { region.host_of(address).copy_to(bytes.as_mut_ptr(), len) };
        len
    }

    pub fn fetch(&mut self, pc: u64, wave_size: WaveSize) -> Result<Instruction, FaultKind> {
        if !pc.is_multiple_of(4) {
            return Err(FaultKind::Misaligned { address: pc, size: 4 });
        }
        self.resolve(pc, 4, Access::Execute)?;
        let mut code = [0; Instruction::MAX_SIZE];
        let len = self.read_some(pc, &mut code);
        Ok(Instruction::decode(&code[..len], wave_size)?)
    }
}

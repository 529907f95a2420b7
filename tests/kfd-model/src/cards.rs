//! The cards that can be modelled, in the driver's own terms.

/// Counts of SIMDs span the whole card, and counts of arrays one XCC, as in `kfd_node_properties`.
#[derive(Clone, Copy)]
pub struct Card {
    pub name: &'static str,
    pub gfx_target_version: u32,
    pub device_id: u32,
    /// `AMDGPU_FAMILY_*`.
    pub family: u32,
    pub simd_count: u32,
    pub array_count: u32,
    pub cu_per_array: u32,
    pub xccs: u32,
    pub lds_kb: u32,
    pub sdma_engines: u32,
    pub xgmi_sdma_engines: u32,
    pub vram_gib: u64,
    pub clock_khz: u32,
}

macro_rules! cards {
    ($($name:ident: $($value:expr),*;)*) => { &[$(cards!(@one $name, $($value),*)),*] };
    (@one $name:ident, $version:expr, $device:expr, $family:expr, $simds:expr, $arrays:expr,
        $cus:expr, $xccs:expr, $lds:expr, $sdma:expr, $xgmi:expr, $vram:expr, $clock:expr) => {
        Card {
            name: stringify!($name), gfx_target_version: $version, device_id: $device,
            family: $family, simd_count: $simds, array_count: $arrays, cu_per_array: $cus,
            xccs: $xccs, lds_kb: $lds, sdma_engines: $sdma, xgmi_sdma_engines: $xgmi,
            vram_gib: $vram, clock_khz: $clock,
        }
    };
}

pub const CARDS: &[Card] = cards! {
    //       version device family SIMDs arrays CUs XCCs LDS SDMA XGMI VRAM  clock
    gfx906:   90006, 0x66a1,  141,  240,    4,  16,  1,  64,  2,   0,   16,  25_000;
    gfx90a:   90010, 0x740f,  141,  416,    8,  14,  1,  64,  2,   3,   64,  25_000;
    gfx942:   90402, 0x74a1,  141, 1216,    4,  10,  8,  64,  2,  14,  192, 100_000;
    gfx950:   90500, 0x75a0,  141, 1024,    4,   9,  8, 160,  2,  14,  288, 100_000;
    gfx1030: 100300, 0x73bf,  143,  160,    8,  10,  1,  64,  4,   0,   16, 100_000;
    gfx1100: 110000, 0x744c,  145,  192,   12,   8,  1,  64,  2,   0,   24, 100_000;
    gfx1151: 110501, 0x1586,  150,   80,    4,  10,  1,  64,  1,   0,   16,  99_810;
    gfx1200: 120000, 0x7590,  152,   64,    4,   8,  1,  64,  2,   0,   16, 100_000;
    gfx1201: 120001, 0x7550,  152,  128,    8,   8,  1,  64,  2,   0,   16, 100_000;
};

/// The sizes of a queue's wave save area, for one XCC.
#[derive(Debug, PartialEq, Eq)]
pub struct SaveArea {
    pub control_stack: u32,
    pub cwsr: u32,
    pub debug: u32,
}

impl Card {
    pub fn major(&self) -> u32 {
        self.gfx_target_version / 10_000
    }

    fn is_rdna(&self) -> bool {
        self.major() >= 10
    }

    pub fn simd_per_cu(&self) -> u32 {
        if self.is_rdna() { 2 } else { 4 }
    }

    pub fn arrays_per_engine(&self) -> u32 {
        if self.is_rdna() { 2 } else { 1 }
    }

    pub fn wave_front_size(&self) -> u32 {
        if self.is_rdna() { 32 } else { 64 }
    }

    pub fn waves_per_simd(&self) -> u32 {
        match self.gfx_target_version {
            90006 => 10,
            ..100_000 => 8,
            _ => 16,
        }
    }

    pub fn compute_units(&self) -> u32 {
        self.simd_count / self.simd_per_cu()
    }

    pub fn engines_per_xcc(&self) -> u32 {
        self.array_count / self.arrays_per_engine()
    }

    pub fn sdma_queues_per_engine(&self) -> u32 {
        if self.uses_mes() { 6 } else { 8 }
    }

    /// Whether firmware, not the command processor, schedules queues.
    pub fn uses_mes(&self) -> bool {
        self.major() >= 11
    }

    /// Whether `enforce_isolation` has any code to clear LDS and registers with.
    pub fn has_cleaner_shader(&self) -> bool {
        self.gfx_target_version != 90006
    }

    /// `pqm_create_queue`
    pub fn max_queues(&self) -> usize {
        if self.xccs > 1 { 255 } else { 127 }
    }

    /// `kfd_queue_ctx_save_restore_size`
    pub fn save_area(&self) -> SaveArea {
        let cus = self.compute_units() / self.xccs;
        let (waves, stack_per_wave) = match self.is_rdna() {
            true => (cus * 32, 12),
            false => ((cus * 40).min(self.engines_per_xcc() * 512), 8),
        };
        let vgprs = match self.gfx_target_version {
            90010 | 90402 | 90500 => 0x80000,
            110_000 | 110_501 | 120_000 | 120_001 => 0x60000,
            _ => 0x40000,
        };
        let (sgprs, hardware_registers, header) = (0x4000, 0x1000, 40);
        let per_cu = vgprs + sgprs + self.lds_kb * 1024 + hardware_registers;
        let mut control_stack = (header + waves * stack_per_wave + 8).next_multiple_of(4096);
        if self.major() == 10 {
            control_stack = control_stack.min(0x7000);
        }
        let cwsr = control_stack + (cus * per_cu).next_multiple_of(4096);
        SaveArea { control_stack, cwsr, debug: (waves * 32).next_multiple_of(64) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes were reported from a real gfx1012 with 20 compute units, in pull request 11299 of
    /// ROCm/rocm-systems.
    #[test]
    fn save_area_matches_a_real_card() {
        let card = Card { gfx_target_version: 100_102, simd_count: 40, ..CARDS[4] };
        let reported = SaveArea { control_stack: 0x2000, cwsr: 0x6a6000, debug: 0x5000 };
        assert_eq!(card.save_area(), reported);
    }
}

//! The memory into which a GPU saves the waves of a preempted queue.
//!
//! The driver refuses a queue unless these sizes are the ones that it works out itself, in
//! `kfd_queue_ctx_save_restore_size`.

use aqueduct_core::platform::{Gfx, PAGE_BYTES};

use super::{sysfs::Properties, uapi::SaveAreaHeader};

const PAGE: u32 = PAGE_BYTES as u32;

/// The layout of one queue's area: a part for each XCC, then the debugger's space for each.
#[derive(Clone, Copy, Debug)]
pub struct SaveArea {
    /// The size of one XCC's part.
    pub xcc_bytes: u32,
    /// The size of the control stack with which that part starts.
    pub control_stack_bytes: u32,
    /// Whether the driver published those sizes, as only newer ones do.
    pub published: bool,
    debug_bytes: u32,
    xccs: u32,
}

impl SaveArea {
    pub fn of(node: &Properties) -> Self {
        const SCALAR_AND_HARDWARE_REGISTER_BYTES: u32 = 0x5000;
        let (gfx, xccs) = (node.gfx(), node.xccs());
        let (units, engines) = (node.compute_units() / xccs, node.shader_engines() / xccs);
        let (waves, stack_bytes_per_wave) = match gfx.major {
            ..=9 => ((units * 40).min(engines * 512), 8),
            _ => (units * 32, 12),
        };
        let debug_bytes = (waves * 32).next_multiple_of(64);

        let (xcc_bytes, control_stack_bytes) = (node.get("cwsr_size"), node.get("ctl_stack_size"));
        if xcc_bytes != 0 && control_stack_bytes != 0 {
            return Self { xcc_bytes, control_stack_bytes, published: true, debug_bytes, xccs };
        }
        let stack = size_of::<SaveAreaHeader>() as u32 + 8 + waves * stack_bytes_per_wave;
        let stack_limit = if gfx.major == 10 { 0x7000 } else { u32::MAX };
        let control_stack_bytes = stack.next_multiple_of(PAGE).min(stack_limit);
        let lds = if gfx == Gfx::new(9, 5, 0) { node.get("lds_size_in_kb") << 10 } else { 0x10000 };
        let unit_bytes = vector_register_bytes(gfx) + SCALAR_AND_HARDWARE_REGISTER_BYTES + lds;
        let xcc_bytes = control_stack_bytes + (units * unit_bytes).next_multiple_of(PAGE);
        Self { xcc_bytes, control_stack_bytes, published: false, debug_bytes, xccs }
    }

    /// The size of the allocation.
    pub fn total_bytes(&self) -> u64 {
        let bytes = u64::from(self.xcc_bytes + self.debug_bytes) * u64::from(self.xccs);
        bytes.next_multiple_of(PAGE_BYTES)
    }

    /// The header of each XCC's part, with its offset.
    pub fn headers(&self) -> impl Iterator<Item = (u64, SaveAreaHeader)> {
        (0..self.xccs).map(|xcc| {
            let header = SaveAreaHeader {
                debug_offset: (self.xccs - xcc) * self.xcc_bytes,
                debug_bytes: self.debug_bytes * self.xccs,
                ..SaveAreaHeader::default()
            };
            (u64::from(xcc) * u64::from(self.xcc_bytes), header)
        })
    }
}

/// The size of one compute unit's vector registers.
fn vector_register_bytes(gfx: Gfx) -> u32 {
    match (gfx.major, gfx.minor, gfx.stepping) {
        (9, 0, 8 | 10) | (9, 4 | 5, _) => 0x80000,
        (11 | 12, 0, 0 | 1) | (11, 5, 1) => 0x60000,
        _ => 0x40000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn area(target: u32, units: u32, engines: u32, xccs: u32, more: &str) -> SaveArea {
        SaveArea::of(&Properties(format!(
            "gfx_target_version {target}\nsimd_count {}\nsimd_per_cu 2\narray_count {}\n\
             simd_arrays_per_engine 2\nnum_xcc {xccs}\n{more}",
            units * 2,
            engines * 2,
        )))
    }

    /// The gfx1012 figures were read off a card, in ROCm/rocm-systems pull request 11299. The
    /// others follow from the driver's formula.
    #[test]
    fn sizes_match_the_drivers() {
        for (area, expected) in [
            (area(100102, 20, 1, 1, ""), (0x2000, 0x6a_6000, 0x6a_b000)),
            (area(110000, 96, 6, 1, ""), (0xa000, 0x2be_a000, 0x2c0_2000)),
            (area(90402, 304, 32, 8, ""), (0x3000, 0x162_1000, 0xb16_7000)),
        ] {
            assert_eq!((area.control_stack_bytes, area.xcc_bytes, area.total_bytes()), expected);
        }
    }

    #[test]
    fn published_sizes_win() {
        let area = area(110501, 40, 2, 1, "cwsr_size 1048576\nctl_stack_size 16384\n");
        assert_eq!((area.control_stack_bytes, area.xcc_bytes), (16384, 1 << 20));
        assert_eq!(area.total_bytes(), (1 << 20) + 40 * 32 * 32);
    }
}

//! The room for a unit's registers and LDS, and the registers that no instruction writes.

use alloc::vec::Vec;

use crate::exec::{Gang, LANES, LdsBlock, ROWS, Sgpr, Vgpr, column, lanes};
use crate::{Launch, OutOfMemory, heap};

/// All of a launch that the files depend on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Needs {
    lanes: usize,
    vector_registers: usize,
    workgroups: usize,
    rows_each: usize,
    lds_blocks_each: usize,
    apertures: [u64; 2],
}

#[derive(Default)]
pub struct Files {
    pub gangs: Vec<Gang>,
    pub lds: Vec<LdsBlock>,
    prepared_for: Needs,
}

impl Files {
    /// Makes room for a launch, and sets the registers that stay the same for all its workgroups.
    #[inline]
    pub fn prepare(&mut self, launch: &Launch) -> Result<(), OutOfMemory> {
        let needs = Needs {
            lanes: launch.wave_size.lanes() as usize,
            vector_registers: launch.vector_registers().into(),
            workgroups: launch.workgroups_at_once() as usize,
            rows_each: launch.rows_per_workgroup() as usize,
            lds_blocks_each: (launch.lds_bytes as usize).div_ceil(size_of::<LdsBlock>()),
            apertures: [launch.lds_aperture, launch.scratch_aperture],
        };
        if self.prepared_for != needs {
            self.prepared_for = Needs::default();
            self.meet(needs)?;
            self.prepared_for = needs;
        }
        Ok(())
    }

    #[inline]
    fn meet(&mut self, needs: Needs) -> Result<(), OutOfMemory> {
        let rows = needs.workgroups * needs.rows_each;
        let gang_count = rows.div_ceil(ROWS);
        let lds_bytes_each = needs.lds_blocks_each * size_of::<LdsBlock>();
        heap::grow(&mut self.lds, needs.workgroups * needs.lds_blocks_each)?;
        heap::grow(&mut self.gangs, gang_count)?;
        for (index, gang) in self.gangs.iter_mut().enumerate().take(gang_count) {
            heap::grow(&mut gang.vectors, usize::from(Vgpr::V0.0) + needs.vector_registers)?;
            for row in (0..ROWS).take(rows) {
                let first = (row * LANES % needs.lanes) as u32;
                gang.vectors[usize::from(Vgpr::LANE_ID.0)][row]
                    .set(lanes(|lane| first + lane as u32));
            }
            let (file, in_unit) = (&gang.scalars, |row| index * ROWS + row);
            file[Sgpr::ALL_LANES].set([!0; ROWS]);
            file[Sgpr::ROW].set(column(|row| in_unit(row) as u32));
            file[Sgpr::LDS_BASE]
                .set(column(|row| (in_unit(row) / needs.rows_each * lds_bytes_each) as u32));
            let highs = needs.apertures.map(|base| (base >> 32) as u32);
            for (word, value) in (0..).zip(highs.iter().flat_map(|&high| [0, high, !0, high])) {
                file[Sgpr::APERTURES.plus(word)].set([value; ROWS]);
            }
        }
        Ok(())
    }
}

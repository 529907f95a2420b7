//! The state in which waves begin.

use alloc::vec::Vec;
use core::ops::Range;

use super::template::Template;
use crate::exec::{Bits, Gang, LANES, LdsBlock, ROWS, Sgpr, Vgpr, column, lanes};
use crate::math::{choose, extract};
use crate::mode::Mode;
use crate::translate::Site;
use crate::{Launch, OutOfMemory, heap};

/// The most rows in a unit.
pub const UNIT_ROWS: usize = Launch::MAX_WORKGROUP_SIZE as usize / LANES;

/// Makes room for a launch, and sets the registers that stay the same for all its workgroups.
pub fn prepare(
    launch: &Launch,
    gangs: &mut Vec<Gang>,
    lds: &mut Vec<LdsBlock>,
) -> Result<(), OutOfMemory> {
    let (at_once, rows) =
        (launch.workgroups_at_once() as usize, launch.rows_per_workgroup() as usize);
    let blocks = (launch.lds_bytes as usize).div_ceil(size_of::<LdsBlock>());
    let gang_count = (at_once * rows).div_ceil(ROWS);
    heap::grow(lds, at_once * blocks)?;
    heap::grow(gangs, gang_count)?;
    for (index, gang) in gangs.iter_mut().enumerate().take(gang_count) {
        heap::grow(&mut gang.vectors, Vgpr::V0.plus(launch.vector_registers().into()).0.into())?;
        for row in (0..ROWS).take(at_once * rows) {
            let first = row as u32 * LANES as u32 % launch.wave_size.lanes();
            gang.vectors[usize::from(Vgpr::LANE_ID.0)][row].set(lanes(|lane| first + lane as u32));
        }
        let file = &gang.scalars;
        file[Sgpr::ALL_LANES].set([!0; ROWS]);
        file[Sgpr::ROW].set(column(|row| (index * ROWS + row) as u32));
        file[Sgpr::LDS_BASE].set(column(|row| {
            ((index * ROWS + row) / rows * blocks * size_of::<LdsBlock>()) as u32
        }));
        let apertures =
            [launch.lds_aperture, launch.scratch_aperture].map(|base| (base >> 32) as u32);
        for (word, value) in (0..).zip(apertures.iter().flat_map(|&high| [0, high, !0, high])) {
            file[Sgpr::APERTURES.plus(word)].set([value; ROWS]);
        }
    }
    Ok(())
}

/// The workgroups that a unit has taken on.
#[derive(Default)]
pub struct Dispatch {
    pub launch: Launch,
    pub scratch: u64,
    pub waiting: Range<u64>,
    /// The id of the first that waits.
    next_id: [u32; 3],
    counts: [u32; 3],
    at_once: usize,
    rows_each: usize,
    /// The ids of those that run.
    running: [[u32; 3]; ROWS],
    template: Template,
}

impl Dispatch {
    pub fn begin(&mut self, launch: &Launch, workgroups: Range<u64>, scratch: u64) {
        (self.launch, self.scratch, self.counts) = (*launch, scratch, launch.workgroups());
        self.waiting = workgroups.start..workgroups.end.min(launch.workgroup_count());
        (self.at_once, self.rows_each) =
            (launch.workgroups_at_once() as usize, launch.rows_per_workgroup() as usize);
        let mut rest = workgroups.start;
        for (id, count) in
            self.next_id.iter_mut().zip(self.counts.map(|count| u64::from(count.max(1))))
        {
            (*id, rest) = ((rest % count) as u32, rest / count);
        }
    }

    pub fn entry(&self) -> Site {
        let Launch { entry: pc, wave_size, rsrc1, .. } = self.launch;
        Site {
            pc,
            mode: Mode::from_rsrc1(rsrc1),
            wave_size,
            vector_registers: self.launch.vector_registers(),
        }
    }

    /// The rows of each workgroup that can run at once.
    pub fn workgroup_rows(&self) -> impl Iterator<Item = u32> + use<> {
        let rows = self.rows_each;
        (0..self.at_once).map(move |index| Bits::below(rows as u32).0 << (index * rows))
    }

    /// The id of a row's workgroup, and the index of its wave there.
    pub fn identify(&self, row: usize) -> ([u32; 3], u32) {
        (
            self.running[row / self.rows_each % ROWS],
            (row % self.rows_each) as u32 / self.launch.wave_size.rows(),
        )
    }

    #[inline(always)]
    fn take_id(&mut self) -> Option<[u32; 3]> {
        self.waiting.next()?;
        let id = self.next_id;
        for (next, count) in self.next_id.iter_mut().zip(self.counts) {
            *next += 1;
            if *next < count {
                break;
            }
            *next = 0;
        }
        Some(id)
    }

    /// Sets up the next workgroups, and returns their rows.
    #[inline(always)]
    pub fn start_next(&mut self, gangs: &[Gang]) -> u32 {
        let mut sizes = [[0; 3]; ROWS];
        let mut count = 0;
        while count < self.at_once
            && let Some(id) = self.take_id()
        {
            let Launch { grid, workgroup, .. } = &self.launch;
            sizes[count] =
                [0, 1, 2].map(|axis| workgroup[axis].min(grid[axis] - id[axis] * workgroup[axis]));
            self.running[count] = id;
            count += 1;
        }
        self.template.fit(&self.launch, self.rows_each, &sizes[..count]);

        let (rsrc2, live) = (self.launch.rsrc2, self.template.live);
        let user_sgprs = extract(rsrc2, 1, 5);
        for (index, gang) in gangs
            .iter()
            .enumerate()
            .take_while(|(index, _)| live.unbounded_shr((index * ROWS) as u32) != 0)
        {
            for (register, &value) in (0..user_sgprs as u8).zip(&self.launch.user_sgprs) {
                gang.scalars[Sgpr(register)].set([value; ROWS]);
            }
            let pattern = self.template.apply(index, gang);
            // Bits 7 to 10 say which of the three ids and the wave's place follow those registers.
            for (register, item) in (user_sgprs as u8..).zip(Bits(extract(rsrc2, 7, 4))) {
                gang.scalars[Sgpr(register)].set(match item {
                    0..3 => {
                        let mut ids = [0; ROWS];
                        for (index, id) in (0..).zip(&self.running[..count]) {
                            ids = column(|row| {
                                choose(pattern.workgroups[row] == index, id[item], ids[row])
                            });
                        }
                        ids
                    }
                    _ => pattern.places,
                });
            }
        }
        live
    }
}

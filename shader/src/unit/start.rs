//! The state in which waves begin.

use alloc::vec::Vec;
use core::ops::Range;

use crate::exec::{Bits, Gang, LANES, LdsBlock, ROWS, Row, Sgpr, Vgpr, column, lanes};
use crate::math::extract;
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
        for row in 0..ROWS {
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

/// What the rows of a workgroup of one size begin with.
#[derive(Default)]
struct Template {
    /// The size, and how many axes have their ids set.
    shape: ([u32; 3], u32),
    /// The packed work-item ids for `v0`.
    ids: [Row; UNIT_ROWS],
    exec: [[u32; 2]; UNIT_ROWS],
    rows: u32,
    waves: u32,
    wave_rows: u32,
}

impl Template {
    #[cold]
    fn fill(&mut self, shape @ ([width, height, depth], axes): ([u32; 3], u32), wave_rows: u32) {
        let count = width * height * depth;
        self.waves = count.div_ceil(wave_rows * LANES as u32);
        (self.shape, self.wave_rows, self.rows) = (shape, wave_rows, self.waves * wave_rows);
        let ids = (0..depth).flat_map(|z| {
            (0..height).flat_map(move |y| (0..width).map(move |x| x | y << 10 | z << 20))
        });
        for (slot, id) in self.ids.as_flattened_mut().iter_mut().zip(ids) {
            *slot = id & Bits::below(10 * axes).0;
        }
        for (row, exec) in (0..self.rows).zip(&mut self.exec) {
            let active = |row: u32| Bits::below(count.saturating_sub(row * LANES as u32)).0;
            *exec =
                if wave_rows == 1 { [active(row), 0] } else { [active(row & !1), active(row | 1)] };
        }
    }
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
    pub fn start_next(&mut self, gangs: &[Gang]) -> u32 {
        let (rsrc2, wave_rows) = (self.launch.rsrc2, self.launch.wave_size.rows());
        let (user_sgprs, axes) = (extract(rsrc2, 1, 5), extract(rsrc2, 11, 2).min(2) + 1);
        let mut live = 0u32;
        for index in 0..self.at_once {
            let Some(id) = self.take_id() else { break };
            self.running[index] = id;
            let Launch { grid, workgroup, .. } = &self.launch;
            let size =
                [0, 1, 2].map(|axis| workgroup[axis].min(grid[axis] - id[axis] * workgroup[axis]));
            if (self.template.shape, self.template.wave_rows) != ((size, axes), wave_rows) {
                self.template.fill((size, axes), wave_rows);
            }
            let (template, first) = (&self.template, index * self.rows_each);
            live |= Bits::below(template.rows).0 << first;

            for (own_row, (ids, exec)) in
                (0..template.rows).zip(template.ids.iter().zip(template.exec))
            {
                let row = first + own_row as usize;
                let gang = &gangs[row / ROWS];
                gang.vectors[usize::from(Vgpr::V0.0)][row].set(*ids);
                gang.scalars.at(Sgpr::EXEC, row).set(exec[0]);
                gang.scalars.at(Sgpr::EXEC.plus(1), row).set(exec[1]);
                let wave = own_row >> (wave_rows - 1);
                let info = u32::from(wave == 0) << 31 | wave << 20 | template.waves;
                // Bits 7 to 10 say which of these follow the user's registers.
                let mut register = Sgpr(user_sgprs as u8);
                for (bit, value) in (7..).zip([id[0], id[1], id[2], info]) {
                    if rsrc2 >> bit & 1 != 0 {
                        gang.scalars.at(register, row).set(value);
                        register = register.plus(1);
                    }
                }
            }
        }
        for gang in gangs.iter().take(((u32::BITS - live.leading_zeros()) as usize).div_ceil(ROWS))
        {
            for (register, &value) in (0..user_sgprs as u8).zip(&self.launch.user_sgprs) {
                gang.scalars[Sgpr(register)].set([value; ROWS]);
            }
        }
        live
    }
}

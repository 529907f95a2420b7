//! The state in which waves begin.

use core::ops::Range;

use super::template::Template;
use crate::Launch;
use crate::exec::{Bits, Gang, LANES, ROWS, Sgpr, column};
use crate::math::extract;

/// The most rows in a unit.
pub const UNIT_ROWS: usize = Launch::MAX_WORKGROUP_SIZE as usize / LANES;

/// A workgroup's place along each axis.
type Id = [u32; 3];

/// The workgroups that a unit has taken on.
#[derive(Default)]
pub struct Dispatch {
    pub scratch: u64,
    pub waiting: Range<u64>,
    /// The first of those that run, and how many they are. The waiting ones follow them.
    first: Id,
    running: u32,
    /// The workgroups along each axis, and how many of them are whole.
    counts: [u32; 3],
    whole: [u32; 3],
    at_once: u32,
    rows_each: usize,
    template: Template,
    /// Whether the template is that of `running` whole workgroups of this launch.
    was_regular: bool,
    /// Otherwise, their ids.
    ids: [Id; ROWS],
}

impl Dispatch {
    #[inline]
    pub fn begin(&mut self, launch: &Launch, workgroups: Range<u64>, scratch: u64) {
        (self.scratch, self.counts) = (scratch, launch.workgroups());
        self.whole = core::array::from_fn(|axis| launch.grid[axis] / launch.workgroup[axis].max(1));
        self.waiting = workgroups.start..workgroups.end.min(launch.workgroup_count());
        (self.at_once, self.rows_each) =
            (launch.workgroups_at_once(), launch.rows_per_workgroup() as usize);
        (self.first, self.running, self.was_regular) =
            (self.after([0; 3], workgroups.start), 0, false);
    }

    /// The workgroup that comes `steps` after another.
    #[inline(always)]
    fn after(&self, mut id: Id, mut steps: u64) -> Id {
        for (place, count) in id.iter_mut().zip(&self.counts) {
            let (sum, count) = (u64::from(*place) + steps, u64::from(*count).max(1));
            (*place, steps) =
                if sum < count { (sum as u32, 0) } else { ((sum % count) as u32, sum / count) };
        }
        id
    }

    /// The rows of each workgroup that can run at once.
    pub fn workgroup_rows(&self) -> impl Iterator<Item = u32> + use<> {
        let rows = self.rows_each as u32;
        (0..self.at_once).map(move |index| Bits::below(rows).0 << (index * rows))
    }

    /// The id of a row's workgroup, and the row's number there.
    pub fn identify(&self, row: usize) -> (Id, u32) {
        (self.after(self.first, (row / self.rows_each) as u64), (row % self.rows_each) as u32)
    }

    /// Makes the template and the ids those of the running workgroups.
    #[inline(never)]
    fn survey(&mut self, launch: &Launch) {
        let Launch { grid, workgroup, .. } = launch;
        let mut sizes = [[0; 3]; ROWS];
        let (mut id, count) = (self.first, self.running as usize);
        for (index, size) in sizes.iter_mut().enumerate().take(count) {
            self.ids[index] = id;
            *size =
                [0, 1, 2].map(|axis| workgroup[axis].min(grid[axis] - id[axis] * workgroup[axis]));
            id = self.after(id, 1);
        }
        self.template.fit(launch, self.rows_each, &sizes[..count]);
    }

    /// Sets up the next workgroups, of which there is at least one, and returns their rows.
    #[inline(always)]
    pub fn start_next(&mut self, launch: &Launch, gangs: &[Gang]) -> u32 {
        let first @ [x, y, z] = self.after(self.first, self.running.into());
        let count = (self.waiting.end - self.waiting.start).min(self.at_once.into()) as u32;
        // Nearly always they are whole and side by side along x, as the last ones were.
        let [width, height, depth] = self.whole;
        let is_regular = (count <= width.saturating_sub(x)) & (y < height) & (z < depth);
        let is_repeat = is_regular & self.was_regular & (count == self.running);
        (self.first, self.running, self.was_regular) = (first, count, is_regular);
        self.waiting.start += u64::from(count);
        if !is_repeat {
            self.survey(launch);
        }

        let (user_sgprs, live) = (extract(launch.rsrc2, 1, 5) as u8, self.template.live);
        for (index, gang) in gangs.iter().enumerate().take(1 + usize::from(live >> ROWS != 0)) {
            for (register, &value) in (0..user_sgprs).zip(&launch.user_sgprs) {
                gang.scalars[Sgpr(register)].set([value; ROWS]);
            }
            let pattern = self.template.apply(index, gang);
            // Bits 7 to 10 say which of the three ids and the wave's place follow those registers.
            for (register, item) in (user_sgprs..).zip(Bits(extract(launch.rsrc2, 7, 4))) {
                gang.scalars[Sgpr(register)].set(match item {
                    3.. => pattern.places,
                    _ if !is_regular => {
                        column(|row| self.ids[pattern.workgroups[row] as usize % ROWS][item])
                    }
                    0 => column(|row| x.wrapping_add(pattern.workgroups[row])),
                    1 => [y; ROWS],
                    2 => [z; ROWS],
                });
            }
        }
        live
    }
}

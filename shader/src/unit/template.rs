//! The part of a wave's first state that depends only on the sizes of the workgroups.

use super::start::UNIT_ROWS;
use crate::Launch;
use crate::exec::ramp::{Ends, Registers, rising};
use crate::exec::{Bits, Column, Gang, HALF, LANES, ROWS, Row, Sgpr, Vgpr};
use crate::math::extract;

/// What one gang begins with.
#[derive(Default)]
pub struct Pattern {
    /// The packed work-item ids for `v0`.
    ids: [Row; ROWS],
    /// The same, if they make a ramp.
    id_ends: Option<Ends>,
    exec: [Column; 2],
    /// The index of each row's workgroup among those that run.
    pub workgroups: Column,
    /// The register that tells a wave its place in its workgroup.
    pub places: Column,
}

/// Counts through the work-items of a workgroup, with x running fastest.
struct ItemIds {
    width: u32,
    height: u32,
    next: [u32; 3],
}

impl ItemIds {
    /// The next ids, each packed as in `v0`.
    fn next_row(&mut self) -> Row {
        let ([x, y, z], mut row, mut lane) = (&mut self.next, [0; LANES], 0);
        while lane < LANES {
            let run = (self.width - *x).min((LANES - lane) as u32);
            for (id, x) in row[lane..].iter_mut().zip(*x..*x + run) {
                *id = x | *y << 10 | *z << 20;
            }
            (lane, *x) = (lane + run as usize, *x + run);
            if *x == self.width {
                (*x, *y, *z) = if *y + 1 < self.height { (0, *y + 1, *z) } else { (0, 0, *z + 1) };
            }
        }
        row
    }
}

#[derive(Default)]
pub struct Template {
    /// What it was made for: see [`Template::fit`].
    sizes: [[u32; 3]; ROWS],
    layout: [u32; 4],
    gangs: [Pattern; UNIT_ROWS / ROWS],
    pub live: u32,
}

impl Template {
    /// Makes the template that of workgroups of these sizes, each with room for `rows_each` rows.
    #[inline(always)]
    pub fn fit(&mut self, launch: &Launch, rows_each: usize, sizes: &[[u32; 3]]) {
        let axes = extract(launch.rsrc2, 11, 2).min(2) + 1;
        let layout = [sizes.len() as u32, rows_each as u32, launch.wave_size.rows(), axes];
        if layout != self.layout || sizes.iter().zip(&self.sizes).any(|(new, old)| new != old) {
            self.layout = layout;
            self.sizes[..sizes.len()].copy_from_slice(sizes);
            self.rebuild();
        }
    }

    #[cold]
    fn rebuild(&mut self) {
        let [count, rows_each, wave_rows, axes] = self.layout;
        self.live = 0;
        self.gangs.iter_mut().for_each(|gang| gang.id_ends = Some(Ends::default()));
        for (index, [width, height, depth]) in (0..count).zip(self.sizes) {
            let items = width * height * depth;
            let waves = items.div_ceil(wave_rows * LANES as u32);
            let active = |row: u32| Bits::below(items.saturating_sub(row * LANES as u32)).0;
            let mut ids = ItemIds { width, height, next: [0; 3] };
            for own_row in 0..waves * wave_rows {
                let unit_row = (index * rows_each + own_row) as usize;
                let (gang, row, wave) =
                    (&mut self.gangs[unit_row / ROWS], unit_row % ROWS, own_row / wave_rows);
                self.live |= 1 << unit_row;
                gang.workgroups[row] = index;
                gang.places[row] = u32::from(wave == 0) << 31 | wave << 20 | waves;
                gang.exec[0][row] = active(wave * wave_rows);
                gang.exec[1][row] = if wave_rows == 1 { 0 } else { active(own_row | 1) };
                gang.ids[row] = ids.next_row().map(|id| id & Bits::below(10 * axes).0);

                let firsts = [gang.ids[row][0], gang.ids[row][HALF]];
                gang.id_ends.take_if(|_| gang.ids[row] != rising(firsts, [1; 2]));
                for (ends, first) in gang.id_ends.iter_mut().flatten().zip(firsts) {
                    (ends[0][row], ends[1][row]) = (first, first + HALF as u32 - 1);
                }
            }
        }
    }

    /// Sets a gang's `v0` and `EXEC`.
    #[inline(always)]
    pub fn apply(&self, index: usize, gang: &Gang) -> &Pattern {
        let (pattern, v0) = (&self.gangs[index], &gang.vectors[usize::from(Vgpr::V0.0)]);
        gang.scalars[Sgpr::EXEC].set(pattern.exec[0]);
        gang.scalars[Sgpr::EXEC.plus(1)].set(pattern.exec[1]);
        if let Some(ends) = pattern.id_ends {
            v0.ends.set(ends);
            gang.ramps.reset(Registers::of(Vgpr::V0, 1));
        } else {
            Bits(self.live >> (index * ROWS))
                .take_while(|&row| row < ROWS)
                .for_each(|row| v0[row].set(pattern.ids[row]));
            gang.ramps.reset(Registers::NONE);
        }
        pattern
    }
}

//! Scalar loads.

use super::Request;
use super::buffer::Descriptor;
use crate::exec::{Context, ROWS, Sgpr, column};
use crate::simd::{Handler, Host, Step};
use crate::{Access, FaultKind, Simd};

pub fn scalar_load_handler(simd: Simd, words: u32) -> Handler<Request> {
    match words {
        1 => simd.compile::<ScalarLoad<1>>(),
        2 => simd.compile::<ScalarLoad<2>>(),
        4 => simd.compile::<ScalarLoad<4>>(),
        8 => simd.compile::<ScalarLoad<8>>(),
        _ => simd.compile::<ScalarLoad<16>>(),
    }
}

impl Context<'_> {
    /// The first row of each selected wave. A wave64 must load once for both its rows, or another
    /// thread's store could make them differ and go separate ways.
    #[inline(always)]
    fn waves(&self) -> impl Iterator<Item = usize> + use<> {
        self.rows().step_by(self.launch.wave_size.rows() as usize)
    }

    /// Writes a scalar register of the wave that begins at `row`.
    #[inline(always)]
    fn set_for_wave(&self, register: Sgpr, row: usize, word: u32) {
        self.scalars.at(register, row).set(word);
        self.scalars.at(register, row + self.launch.wave_size.rows() as usize - 1).set(word);
    }

    /// Compilers widen scalar loads, so one may overrun a region up to the next multiple of its
    /// own size. The bytes beyond the region read as zero.
    #[cold]
    fn read_widened(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        let (size, found) = (bytes.len() as u64, self.bus.read_some(address, bytes) as u64);
        let slack = address.wrapping_add(found).wrapping_neg() % size;
        if found > 0 && found + slack >= size {
            return Ok(());
        }
        Err(FaultKind::Unmapped { address, size: size as u32, access: Access::Read })
    }

    #[inline(always)]
    fn read_words<const N: usize>(&mut self, address: u64, row: usize) -> [u32; N] {
        let mut words = [[0; 4]; N];
        if let Ok(host) = self.bus.resolve(address & !3, 4 * N as u64, Access::Read) {
            // SAFETY: the bus has checked these bytes.
            return unsafe { host.cast::<[u32; N]>().read_unaligned() };
        }
        if let Err(kind) = self.read_widened(address & !3, words.as_flattened_mut()) {
            self.fail(kind, row, None);
        }
        words.map(u32::from_le_bytes)
    }
}

/// The request's `data` holds the first register of the base address, and its scalar is added.
struct ScalarLoad<const N: usize>;

impl<const N: usize> Step for ScalarLoad<N> {
    type Operands = Request;

    #[inline(always)]
    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        let (base, result, file) =
            (Sgpr(request.data[0].0 as u8), Sgpr(request.result as u8), context.scalars);
        let added = request.address.scalar.column(context, 0);
        let address = |context: &Context<'_>, row| {
            file.pair(base, row)
                .wrapping_add(request.address.scalar.word(context, 0, row).into())
                .wrapping_add_signed(request.offset.into())
        };

        let first = context.rows().next().unwrap_or(0);
        let (sample, sample_added) =
            (file.pair(base, first), request.address.scalar.word(context, 0, first));
        let (low, high) = (file[base].get(), file[base.plus(1)].get());
        if !context.in_any_row(column(|row| {
            (low[row] ^ sample as u32)
                | (high[row] ^ (sample >> 32) as u32)
                | (added[row] ^ sample_added)
        })) {
            for (index, word) in
                context.read_words::<N>(address(context, first), first).into_iter().enumerate()
            {
                context.set_scalar(result.plus(index as u32), [word; ROWS]);
            }
            return;
        }
        for row in context.waves() {
            for (index, word) in
                context.read_words::<N>(address(context, row), row).into_iter().enumerate()
            {
                context.set_for_wave(result.plus(index as u32), row, word);
            }
        }
    }
}

/// Like [`ScalarLoad`], with a descriptor for the base. Words out of its range read as zero.
pub struct ScalarBufferLoad;

impl Step for ScalarBufferLoad {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        for row in context.waves() {
            let buffer = Descriptor::read(context.scalars, Sgpr(request.data[0].0 as u8), row);
            let start =
                request.address.scalar.word(context, 0, row).wrapping_add_signed(request.offset)
                    & !3;
            for index in 0..u32::from(request.element.bytes) / 4 {
                let offset = u64::from(start) + u64::from(4 * index);
                let in_range = offset < buffer.records() * buffer.stride().max(1);
                let [word] =
                    if in_range { context.read_words(buffer.base() + offset, row) } else { [0] };
                context.set_for_wave(Sgpr(request.result as u8).plus(index), row, word);
            }
        }
    }
}

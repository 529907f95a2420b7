//! Moves whose register numbers are relative to `m0`.
//!
//! Hardware ignores such a move if it leaves the wave's registers. Here that is a fault.

use super::{Context, Request, Sgpr, Vgpr};
use crate::FaultKind;
use crate::math::extract;
use crate::simd::{Host, Step};
use crate::table::Traits;

/// The ordinary scalar registers.
const SCALAR_LIMIT: u32 = 106;

/// The request's two `data` registers are the source and the result, and its `offset` holds the
/// instruction's [`Traits`]. Returns how far each register moves.
fn distances(context: &Context<'_>, request: &Request, row: usize) -> [u32; 2] {
    let traits = Traits::from_bits_retain(request.offset as u32);
    let m0 = context.scalars.at(Sgpr::M0, row).get();
    [(Traits::RELATIVE_SOURCE, 0), (Traits::RELATIVE_RESULT, 16)].map(|(relative, at)| {
        match (traits.contains(relative), traits.contains(Traits::SPLIT_OFFSETS)) {
            (false, _) => 0,
            (true, false) => m0,
            (true, true) => extract(m0, at, 10),
        }
    })
}

/// The slots of a move's two registers, in a file whose `limit` registers begin at `first`.
fn slots(
    context: &Context<'_>,
    request: &Request,
    row: usize,
    first: u32,
    limit: u32,
) -> Result<[u32; 2], FaultKind> {
    let mut slots = request.data.map(|register| u32::from(register.0));
    for (slot, distance) in slots.iter_mut().zip(distances(context, request, row)) {
        *slot = slot.saturating_add(distance);
        if distance != 0 && !(first..first + limit).contains(slot) {
            return Err(FaultKind::Register { register: slot.saturating_sub(first), limit });
        }
    }
    Ok(slots)
}

pub struct MoveVector;

impl Step for MoveVector {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        for row in context.rows() {
            match slots(
                context,
                request,
                row,
                Vgpr::V0.0.into(),
                context.launch.vector_registers().into(),
            ) {
                Ok(slots) => {
                    let [source, result] =
                        slots.map(|slot| &context.vector(Vgpr(slot as u16))[row]);
                    let (old, mask) = (result.get(), context.scalars.at(request.mask, row).get());
                    H::store(result, source.get(), mask);
                    // `v_swaprel_b32` writes its source too.
                    H::store(source, old, if request.writes { mask } else { 0 });
                }
                Err(kind) => context.fail(kind, row, None),
            }
        }
    }
}

pub struct MoveScalar;

impl Step for MoveScalar {
    type Operands = Request;

    fn run<H: Host>(context: &mut Context<'_>, request: &Request) {
        for row in context.rows() {
            match slots(context, request, row, 0, SCALAR_LIMIT) {
                Ok(slots) => {
                    let [source, result] =
                        slots.map(|slot| context.scalars.at(Sgpr(slot as u8), row));
                    result.set(source.get());
                }
                Err(kind) => context.fail(kind, row, None),
            }
        }
    }
}

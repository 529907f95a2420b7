//! Lets the accesses of a block that go through one address register share one plan.

use core::ops::Range;

use super::builder::Builder;
use crate::exec::memory::{Address, Addressing, PLANS, locate_handler, locate_ramp_handler};
use crate::exec::ramp::{Footprint, Registers};
use crate::exec::{Op, Request, Sgpr, Vgpr, Work};

/// A plan whose address operands have not changed since it was made.
#[derive(Clone, Copy)]
struct Open {
    address: Address,
    /// The index of the step that makes it, which grows to cover each access that joins.
    step: usize,
}

#[derive(Default)]
pub struct Planning {
    open: [Option<Open>; PLANS],
    made: usize,
}

impl Planning {
    fn forget(&mut self, is_stale: impl Fn(&Address) -> bool) {
        for open in &mut self.open {
            open.take_if(|open| is_stale(&open.address));
        }
    }

    pub fn forget_vectors(&mut self, written: Range<u16>) {
        self.forget(|address| address.vector.iter().any(|register| written.contains(&register.0)));
    }

    pub fn forget_scalars(&mut self, written: Range<u16>) {
        self.forget(|address| {
            let descriptor = match address.addressing {
                Addressing::Buffer(first) => first,
                _ => Sgpr::ZERO,
            };
            let descriptor = (0..4).map(|word| descriptor.plus(word).0.into());
            descriptor.chain(address.scalar.registers).any(|register| written.contains(&register))
        });
    }
}

/// Widens `locate` to cover `request`, if the two can share a plan.
fn join(locate: &mut Request, request: &Request) -> bool {
    // Scratch is interleaved by words, so only whole words can be added to its pointers.
    let may_be_scratch =
        matches!(request.address.addressing, Addressing::Scratch | Addressing::Flat);
    if locate.element.bytes != request.element.bytes
        || may_be_scratch && (locate.offset - request.offset) % 4 != 0
    {
        return false;
    }
    let end = (locate.offset + locate.extent as i32)
        .max(request.offset + i32::from(request.element.bytes));
    locate.offset = locate.offset.min(request.offset);
    locate.extent = (end - locate.offset) as u32;
    locate.writes |= request.writes;
    true
}

impl Builder<'_> {
    /// Gives a request its plan: an open one, or else a new one.
    pub(super) fn planned(&mut self, request: Request) -> Request {
        for (plan, open) in self.planning.open.iter().enumerate() {
            if let Some(open) = open.filter(|open| open.address == request.address)
                && let Some(Op { work: Work::Request(_, locate), .. }) =
                    self.cache.ops.get_mut(open.step)
                && join(locate, &request)
            {
                return Request { plan: plan as u8, ..request };
            }
        }
        let plan = self
            .planning
            .open
            .iter()
            .position(Option::is_none)
            .unwrap_or(self.planning.made % PLANS);
        self.planning.open[plan] =
            Some(Open { address: request.address, step: self.cache.ops.len() });
        self.planning.made += 1;
        let request = Request { plan: plan as u8, extent: request.element.bytes.into(), ..request };
        let vectors = request.address.vector;
        let reads = Registers::of(vectors[0], 1).and(Registers::of(vectors[1], 1));
        let could_be_ramps = vectors
            .iter()
            .all(|&vector| vector == Vgpr::ZERO || Registers::of(vector, 1) != Registers::NONE);
        let on_ramps = locate_ramp_handler(self.simd, &request.address).filter(|_| could_be_ramps);
        self.push(
            Work::Request(locate_handler(self.simd, &request.address), request),
            Footprint::reading(reads),
            on_ramps,
        );
        request
    }
}

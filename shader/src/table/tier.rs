//! How much host code a row of arithmetic earns. More is faster, and slower to compile.

use super::Operation;
use crate::Simd;
use crate::exec::ramp::OnRamps;
use crate::exec::{Alu, LaneByLane, Lanewise, Op, Wavewise};
use crate::simd::Handler;

/// The code for one of the listed values of [`Alu::scalars`]. With no vector source, only an
/// operation that has just one source is worth a copy.
macro_rules! mixes {
    ($operation:ty, $simd:expr, $scalars:expr, [$($mix:literal)*], $otherwise:expr) => {
        match $scalars {
            $($mix => if const { $mix & 7 < (1 << <$operation>::SIGNATURE.source_count()) - 1 || $mix == 1 } {
                $simd.compile_for_best::<Lanewise<$operation, $mix, true>>()
            } else {
                None
            },)*
            _ => $otherwise,
        }
    };
}

/// Like [`hot`], and it also negates vector sources as it reads them.
pub fn hottest<O: Operation>(simd: Simd, scalars: u8) -> Option<Handler<Alu>> {
    mixes!(O, simd, scalars, [8 9 10 11 12 13 14], hot::<O>(simd, scalars))
}

/// Vector code for each host and each mix of vector and scalar sources, with a loop for full rows.
pub fn hot<O: Operation>(simd: Simd, scalars: u8) -> Option<Handler<Alu>> {
    mixes!(O, simd, scalars, [1 2 3 4 5 6], (scalars == 0).then(|| simd.compile::<Lanewise<O, 0, true>>()))
}

/// Vector code for each host. Scalar sources are first copied to all lanes.
pub fn warm<O: Operation>(simd: Simd, scalars: u8) -> Option<Handler<Alu>> {
    (scalars == 0).then(|| simd.compile::<Lanewise<O, 0, false>>())
}

/// A call for each lane.
#[expect(clippy::extra_unused_type_parameters, reason = "all tiers are named alike")]
pub fn cold<O>(_: Simd, _: u8) -> Option<Handler<Alu>> {
    Some(Handler::portable::<LaneByLane>())
}

/// A scalar instruction. Its vector code runs across waves.
pub fn salu<O: Operation>(simd: Simd, _: u8) -> Option<Handler<Alu>> {
    Some(simd.compile::<Wavewise<O>>())
}

/// The code of a row that has a `ramp` clause.
pub fn on_ramps<O: Operation>(simd: Simd) -> Option<Handler<Op>> {
    simd.compile_for_best::<OnRamps<O>>()
}

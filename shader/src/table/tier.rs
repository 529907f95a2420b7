//! How much host code a row of arithmetic earns. More is faster, and slower to compile.

use super::Operation;
use crate::Simd;
use crate::exec::{Alu, LaneByLane, Lanewise, Wavewise};
use crate::simd::Handler;

/// Vector code for each host, and for each mix of vector and scalar sources.
pub fn hot<O: Operation>(simd: Simd, scalars: u8) -> Option<Handler<Alu>> {
    macro_rules! mixes {
        ($($mix:literal)*) => {
            match scalars {
                $($mix => if const { $mix < (1 << O::SIGNATURE.source_count()) - 1 || $mix == 1 } {
                    simd.compile_for_best::<Lanewise<O, $mix>>()
                } else {
                    None
                },)*
                _ => warm::<O>(simd, scalars),
            }
        };
    }
    mixes!(1 2 3 4 5 6)
}

/// Vector code for each host. Scalar sources are first copied to all lanes.
pub fn warm<O: Operation>(simd: Simd, scalars: u8) -> Option<Handler<Alu>> {
    (scalars == 0).then(|| simd.compile::<Lanewise<O, 0>>())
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

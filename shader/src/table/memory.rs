//! Loads, stores and atomics. The flat, scratch, global and buffer families number theirs alike.

use super::Action::{self, Nothing, OutOfScope};
use super::Type::{I32, Registers, U64};
use super::atomic::*;
use super::{Control, CrossLane, Opcode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Load(Element),
    Store(Element),
    /// A load of some components of a buffer element, converted from the buffer's format.
    LoadFormat(u8, Part),
    /// The reverse.
    StoreFormat(u8, Part),
}

/// What one lane moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub bytes: u8,
    pub signed: bool,
    pub part: Part,
}

/// The part of a register that a transfer uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

use Part::*;

impl Element {
    pub const fn of(bytes: u8) -> Self {
        Self { bytes, signed: false, part: Whole }
    }
}

impl Transfer {
    pub fn is_store(self) -> bool {
        matches!(self, Self::Store(_) | Self::StoreFormat(..))
    }

    pub fn registers(self) -> u32 {
        match self {
            Self::Load(element) | Self::Store(element) => element.bytes.div_ceil(4).into(),
            Self::LoadFormat(count, Whole) | Self::StoreFormat(count, Whole) => count.into(),
            Self::LoadFormat(count, _) | Self::StoreFormat(count, _) => count.div_ceil(2).into(),
        }
    }
}

const fn load(bytes: u8, part: Part) -> Action {
    Action::Transfer(Transfer::Load(Element { bytes, signed: false, part }))
}

const fn load_signed(bytes: u8, part: Part) -> Action {
    Action::Transfer(Transfer::Load(Element { bytes, signed: true, part }))
}

const fn store(bytes: u8, part: Part) -> Action {
    Action::Transfer(Transfer::Store(Element { bytes, signed: false, part }))
}

const fn load_format(components: u8, part: Part) -> Action {
    Action::Transfer(Transfer::LoadFormat(components, part))
}

const fn store_format(components: u8, part: Part) -> Action {
    Action::Transfer(Transfer::StoreFormat(components, part))
}

const ACQUIRE: Action = Action::Control(Control::AcquireFence);

macro_rules! prefixed {
    ($prefix:literal: $($number:literal $name:ident => $action:expr;)*) => {
        &[$(Opcode::new($number, concat!($prefix, stringify!($name)), $action),)*]
    };
    ($prefix:expr, $($number:literal $name:ident)*) => {
        &[$(atomic::<$name>($number, concat!($prefix, "atomic_", stringify!($name))),)*]
    };
}

macro_rules! transfers {
    ($prefix:literal) => {
        prefixed! { $prefix:
            16 load_u8 => load(1, Whole);
            17 load_i8 => load_signed(1, Whole);
            18 load_u16 => load(2, Whole);
            19 load_i16 => load_signed(2, Whole);
            20 load_b32 => load(4, Whole);
            21 load_b64 => load(8, Whole);
            22 load_b96 => load(12, Whole);
            23 load_b128 => load(16, Whole);
            24 store_b8 => store(1, Whole);
            25 store_b16 => store(2, Whole);
            26 store_b32 => store(4, Whole);
            27 store_b64 => store(8, Whole);
            28 store_b96 => store(12, Whole);
            29 store_b128 => store(16, Whole);
            30 load_d16_u8 => load(1, Low);
            31 load_d16_i8 => load_signed(1, Low);
            32 load_d16_b16 => load(2, Low);
            33 load_d16_hi_u8 => load(1, High);
            34 load_d16_hi_i8 => load_signed(1, High);
            35 load_d16_hi_b16 => load(2, High);
            36 store_d16_hi_b8 => store(1, High);
            37 store_d16_hi_b16 => store(2, High);
        }
    };
}

macro_rules! atomics {
    ($prefix:literal) => {
        prefixed! { $prefix,
            51 swap_b32  52 cmpswap_b32  53 add_u32  54 sub_u32  56 min_i32  57 min_u32  58 max_i32
            59 max_u32  60 and_b32  61 or_b32  62 xor_b32  63 inc_u32  64 dec_u32
            65 swap_b64  66 cmpswap_b64  67 add_u64  68 sub_u64  69 min_i64  70 min_u64  71 max_i64
            72 max_u64  73 and_b64  74 or_b64  75 xor_b64  76 inc_u64  77 dec_u64
            80 cmpswap_f32  81 min_f32  82 max_f32  86 add_f32
        }
    };
}

macro_rules! formats {
    ($prefix:literal) => {
        prefixed! { $prefix:
            0 load_format_x => load_format(1, Whole);
            1 load_format_xy => load_format(2, Whole);
            2 load_format_xyz => load_format(3, Whole);
            3 load_format_xyzw => load_format(4, Whole);
            4 store_format_x => store_format(1, Whole);
            5 store_format_xy => store_format(2, Whole);
            6 store_format_xyz => store_format(3, Whole);
            7 store_format_xyzw => store_format(4, Whole);
            8 load_d16_format_x => load_format(1, Low);
            9 load_d16_format_xy => load_format(2, Low);
            10 load_d16_format_xyz => load_format(3, Low);
            11 load_d16_format_xyzw => load_format(4, Low);
            12 store_d16_format_x => store_format(1, Low);
            13 store_d16_format_xy => store_format(2, Low);
            14 store_d16_format_xyz => store_format(3, Low);
            15 store_d16_format_xyzw => store_format(4, Low);
        }
    };
}

pub const FLAT: &[&[Opcode]] = &[transfers!("flat_"), atomics!("flat_")];

pub const SCRATCH: &[&[Opcode]] = &[transfers!("scratch_")];

pub const GLOBAL: &[&[Opcode]] = &[
    transfers!("global_"),
    atomics!("global_"),
    prefixed!("global_", 55 csub_u32),
    instructions! {
        40 global_load_addtid_b32, [LANE_ADDRESS] => load(4, Whole);
        41 global_store_addtid_b32, [LANE_ADDRESS] => store(4, Whole);
    },
];

const NO_LDS_LOADS: Action = OutOfScope("compilers do not emit loads into LDS for gfx11");

pub const BUFFER: &[&[Opcode]] = &[
    transfers!("buffer_"),
    atomics!("buffer_"),
    prefixed!("buffer_", 55 csub_u32),
    formats!("buffer_"),
    instructions! {
        38 buffer_load_d16_hi_format_x => load_format(1, High);
        39 buffer_store_d16_hi_format_x => store_format(1, High);
        43 buffer_gl0_inv => ACQUIRE;
        44 buffer_gl1_inv => ACQUIRE;
        45 buffer_load_lds_u8 => NO_LDS_LOADS;
        46 buffer_load_lds_i8 => NO_LDS_LOADS;
        47 buffer_load_lds_u16 => NO_LDS_LOADS;
        48 buffer_load_lds_i16 => NO_LDS_LOADS;
        49 buffer_load_lds_b32 => NO_LDS_LOADS;
        50 buffer_load_lds_format_x => NO_LDS_LOADS;
    },
];

pub const TYPED_BUFFER: &[Opcode] = formats!("tbuffer_");

pub const SMEM: &[Opcode] = instructions! {
    0 s_load_b32 => load(4, Whole);
    1 s_load_b64 => load(8, Whole);
    2 s_load_b128 => load(16, Whole);
    3 s_load_b256 => load(32, Whole);
    4 s_load_b512 => load(64, Whole);
    8 s_buffer_load_b32, [DESCRIPTOR] => load(4, Whole);
    9 s_buffer_load_b64, [DESCRIPTOR] => load(8, Whole);
    10 s_buffer_load_b128, [DESCRIPTOR] => load(16, Whole);
    11 s_buffer_load_b256, [DESCRIPTOR] => load(32, Whole);
    12 s_buffer_load_b512, [DESCRIPTOR] => load(64, Whole);
    32 s_gl1_inv => ACQUIRE;
    33 s_dcache_inv => ACQUIRE;
    34 s_atc_probe => Nothing;
    35 s_atc_probe_buffer, [DESCRIPTOR] => Nothing;
};

/// LDS atomics. Most come as a pair, of which the second returns the old value.
macro_rules! lds_atomics {
    ($($operation:ident: $($number:literal $name:ident $([$($trait:ident)*])?),*;)*) => {
        &[$($(atomic::<$operation>($number, stringify!($name)).with(traits!($($($trait)*)?)),)*)*]
    };
}

pub const DS_ATOMICS: &[Opcode] = lds_atomics! {
    add_u32: 0 ds_add_u32, 32 ds_add_rtn_u32 [RETURNS];
    sub_u32: 1 ds_sub_u32, 33 ds_sub_rtn_u32 [RETURNS];
    rsub_u32: 2 ds_rsub_u32, 34 ds_rsub_rtn_u32 [RETURNS];
    inc_u32: 3 ds_inc_u32, 35 ds_inc_rtn_u32 [RETURNS];
    dec_u32: 4 ds_dec_u32, 36 ds_dec_rtn_u32 [RETURNS];
    min_i32: 5 ds_min_i32, 37 ds_min_rtn_i32 [RETURNS];
    max_i32: 6 ds_max_i32, 38 ds_max_rtn_i32 [RETURNS];
    min_u32: 7 ds_min_u32, 39 ds_min_rtn_u32 [RETURNS];
    max_u32: 8 ds_max_u32, 40 ds_max_rtn_u32 [RETURNS];
    and_b32: 9 ds_and_b32, 41 ds_and_rtn_b32 [RETURNS];
    or_b32: 10 ds_or_b32, 42 ds_or_rtn_b32 [RETURNS];
    xor_b32: 11 ds_xor_b32, 43 ds_xor_rtn_b32 [RETURNS];
    mskor_b32: 12 ds_mskor_b32, 44 ds_mskor_rtn_b32 [RETURNS];
    cmpswap_b32: 16 ds_cmpstore_b32, 48 ds_cmpstore_rtn_b32 [RETURNS];
    cmpswap_f32: 17 ds_cmpstore_f32, 49 ds_cmpstore_rtn_f32 [RETURNS];
    min_f32: 18 ds_min_f32, 50 ds_min_rtn_f32 [RETURNS];
    max_f32: 19 ds_max_f32, 51 ds_max_rtn_f32 [RETURNS];
    add_f32: 21 ds_add_f32, 121 ds_add_rtn_f32 [RETURNS];
    wrap_b32: 52 ds_wrap_rtn_b32 [RETURNS];
    swap_b32: 45 ds_storexchg_rtn_b32 [RETURNS],
        46 ds_storexchg_2addr_rtn_b32 [RETURNS TWO_ADDRESSES],
        47 ds_storexchg_2addr_stride64_rtn_b32 [RETURNS TWO_ADDRESSES STRIDE_64];
    add_u64: 64 ds_add_u64, 96 ds_add_rtn_u64 [RETURNS];
    sub_u64: 65 ds_sub_u64, 97 ds_sub_rtn_u64 [RETURNS];
    rsub_u64: 66 ds_rsub_u64, 98 ds_rsub_rtn_u64 [RETURNS];
    inc_u64: 67 ds_inc_u64, 99 ds_inc_rtn_u64 [RETURNS];
    dec_u64: 68 ds_dec_u64, 100 ds_dec_rtn_u64 [RETURNS];
    min_i64: 69 ds_min_i64, 101 ds_min_rtn_i64 [RETURNS];
    max_i64: 70 ds_max_i64, 102 ds_max_rtn_i64 [RETURNS];
    min_u64: 71 ds_min_u64, 103 ds_min_rtn_u64 [RETURNS];
    max_u64: 72 ds_max_u64, 104 ds_max_rtn_u64 [RETURNS];
    and_b64: 73 ds_and_b64, 105 ds_and_rtn_b64 [RETURNS];
    or_b64: 74 ds_or_b64, 106 ds_or_rtn_b64 [RETURNS];
    xor_b64: 75 ds_xor_b64, 107 ds_xor_rtn_b64 [RETURNS];
    mskor_b64: 76 ds_mskor_b64, 108 ds_mskor_rtn_b64 [RETURNS];
    cmpswap_b64: 80 ds_cmpstore_b64, 112 ds_cmpstore_rtn_b64 [RETURNS];
    cmpswap_f64: 81 ds_cmpstore_f64, 113 ds_cmpstore_rtn_f64 [RETURNS];
    min_f64: 82 ds_min_f64, 114 ds_min_rtn_f64 [RETURNS];
    max_f64: 83 ds_max_f64, 115 ds_max_rtn_f64 [RETURNS];
    condxchg32_b64: 126 ds_condxchg32_rtn_b64 [RETURNS];
    swap_b64: 109 ds_storexchg_rtn_b64 [RETURNS],
        110 ds_storexchg_2addr_rtn_b64 [RETURNS TWO_ADDRESSES],
        111 ds_storexchg_2addr_stride64_rtn_b64 [RETURNS TWO_ADDRESSES STRIDE_64];
};

/// Why nothing that uses the global data share is executed.
pub const NO_GDS: &str = "compute queues under KFD are given no global data share";

pub const DS: &[Opcode] = instructions! {
    58 ds_load_u8 => load(1, Whole);
    57 ds_load_i8 => load_signed(1, Whole);
    60 ds_load_u16 => load(2, Whole);
    59 ds_load_i16 => load_signed(2, Whole);
    54 ds_load_b32 => load(4, Whole);
    118 ds_load_b64 => load(8, Whole);
    254 ds_load_b96 => load(12, Whole);
    255 ds_load_b128 => load(16, Whole);
    162 ds_load_u8_d16 => load(1, Low);
    163 ds_load_u8_d16_hi => load(1, High);
    164 ds_load_i8_d16 => load_signed(1, Low);
    165 ds_load_i8_d16_hi => load_signed(1, High);
    166 ds_load_u16_d16 => load(2, Low);
    167 ds_load_u16_d16_hi => load(2, High);
    55 ds_load_2addr_b32, [TWO_ADDRESSES] => load(4, Whole);
    119 ds_load_2addr_b64, [TWO_ADDRESSES] => load(8, Whole);
    56 ds_load_2addr_stride64_b32, [TWO_ADDRESSES STRIDE_64] => load(4, Whole);
    120 ds_load_2addr_stride64_b64, [TWO_ADDRESSES STRIDE_64] => load(8, Whole);
    177 ds_load_addtid_b32, [LANE_ADDRESS NO_ADDRESS] => load(4, Whole);
    30 ds_store_b8 => store(1, Whole);
    31 ds_store_b16 => store(2, Whole);
    13 ds_store_b32 => store(4, Whole);
    77 ds_store_b64 => store(8, Whole);
    222 ds_store_b96 => store(12, Whole);
    223 ds_store_b128 => store(16, Whole);
    160 ds_store_b8_d16_hi => store(1, High);
    161 ds_store_b16_d16_hi => store(2, High);
    14 ds_store_2addr_b32, [TWO_ADDRESSES] => store(4, Whole);
    78 ds_store_2addr_b64, [TWO_ADDRESSES] => store(8, Whole);
    15 ds_store_2addr_stride64_b32, [TWO_ADDRESSES STRIDE_64] => store(4, Whole);
    79 ds_store_2addr_stride64_b64, [TWO_ADDRESSES STRIDE_64] => store(8, Whole);
    176 ds_store_addtid_b32, [LANE_ADDRESS NO_ADDRESS] => store(4, Whole);

    20 ds_nop, [NO_ADDRESS] => Nothing;
    53 ds_swizzle_b32() -> I32 => Action::CrossLane(CrossLane::Swizzle);
    178 ds_permute_b32(I32) -> I32 => Action::CrossLane(CrossLane::Push);
    179 ds_bpermute_b32(I32) -> I32 => Action::CrossLane(CrossLane::Pull);
    61 ds_consume() -> I32, [NO_ADDRESS] => Action::CrossLane(CrossLane::Consume);
    62 ds_append() -> I32, [NO_ADDRESS] => Action::CrossLane(CrossLane::Append);

    24 ds_gws_sema_release_all, [NO_ADDRESS] => OutOfScope(NO_GDS);
    25 ds_gws_init => OutOfScope(NO_GDS);
    26 ds_gws_sema_v, [NO_ADDRESS] => OutOfScope(NO_GDS);
    27 ds_gws_sema_br => OutOfScope(NO_GDS);
    28 ds_gws_sema_p, [NO_ADDRESS] => OutOfScope(NO_GDS);
    29 ds_gws_barrier => OutOfScope(NO_GDS);
    63 ds_ordered_count() -> I32 => OutOfScope(NO_GDS);
    122 ds_add_gs_reg_rtn(I32) -> U64, [NO_ADDRESS] => OutOfScope(NO_GDS);
    123 ds_sub_gs_reg_rtn(I32) -> U64, [NO_ADDRESS] => OutOfScope(NO_GDS);
    173 ds_bvh_stack_rtn_b32(I32, Registers(4)) -> I32 => super::graphics::RAY_TRACING;
};

//! Runs a few instructions on waves whose registers are given, and reads the registers back.
//!
//! The code under test may use `v0` to `v31`, `s8` to `s23`, `vcc`, `exec`, `m0` and `SCC`.

use std::sync::LazyLock;

use aqueduct_shader::{Fault, Launch, Simd, WaveSize};
use bytemuck::{Pod, Zeroable};

use super::Random;
use super::assembler::assemble;
use super::gpu::{Block, Gpu, STATE, launch};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Wave {
    /// `s8` to `s23`.
    pub s: [u32; 16],
    pub exec: u64,
    pub vcc: u64,
    pub m0: u32,
    pub scc: u32,
    pub padding: [u32; 10],
    /// By lane, and then by register.
    pub v: [[u32; 32]; 64],
}

// SAFETY: it is integers with no gaps between them.
unsafe impl Zeroable for Wave {}
// SAFETY: as above.
unsafe impl Pod for Wave {}

impl Wave {
    /// All lanes active, and register `r` of lane `l` holding `value(r, l)`.
    pub fn new(mut value: impl FnMut(usize, usize) -> u32) -> Self {
        let v = std::array::from_fn(|lane| std::array::from_fn(|register| value(register, lane)));
        Self { exec: !0, v, ..Self::zeroed() }
    }

    pub fn random(random: &mut Random) -> Self {
        Self {
            s: std::array::from_fn(|_| random.awkward()),
            exec: random.mask(),
            vcc: random.mask(),
            m0: random.below(4),
            scc: random.below(2),
            ..Self::new(|_, _| random.awkward())
        }
    }

    pub fn is_active(&self, lane: usize) -> bool {
        self.exec >> lane & 1 != 0
    }

    pub fn pair(&self, lane: usize, register: usize) -> u64 {
        u64::from(self.v[lane][register]) | u64::from(self.v[lane][register + 1]) << 32
    }

    pub fn set_pair(&mut self, lane: usize, register: usize, value: u64) {
        (self.v[lane][register], self.v[lane][register + 1]) = (value as u32, (value >> 32) as u32);
    }
}

/// Each workgroup is one wave. `s[40:41]` points at its [`Wave`], and `v40` at its lane's part.
/// `v42` keeps the work-item id.
static PROLOGUE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    assert_eq!(size_of::<Wave>(), 0x2080);
    let loads: String = (0..8)
        .map(|n| {
            format!(
                "global_load_b128 v[{}:{}], v40, s[40:41] offset:{};",
                4 * n,
                4 * n + 3,
                128 + 16 * n
            )
        })
        .collect();
    assemble(&format!(
        "s_mul_i32 s40, s4, 0x2080; s_add_u32 s40, s40, s0; s_mov_b32 s41, s1; v_mov_b32 v42, v0; v_lshlrev_b32 v40, 7, v0; {loads}
         s_load_b512 s[8:23], s[40:41], 0x0; s_load_b256 s[44:51], s[40:41], 0x40; s_mov_b64 s[42:43], exec
         s_and_b64 exec, exec, s[44:45]; s_mov_b64 vcc, s[46:47]; s_mov_b32 m0, s48; s_cmp_lg_u32 s49, 0"
    ))
});

static EPILOGUE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let stores: String = (0..8)
        .map(|n| {
            format!(
                "global_store_b128 v40, v[{}:{}], s[40:41] offset:{};",
                4 * n,
                4 * n + 3,
                128 + 16 * n
            )
        })
        .collect();
    let scalars: String = (0..22)
        .map(|n| format!("v_writelane_b32 v41, s{}, {n};", if n < 16 { n + 8 } else { n + 28 }))
        .collect();
    assemble(&format!(
        "s_mov_b64 s[44:45], exec; s_mov_b64 s[46:47], vcc; s_mov_b32 s48, m0; s_cselect_b32 s49, 1, 0
         s_mov_b64 exec, s[42:43]; {stores} {scalars}
         s_mov_b64 exec, 0x3fffff; v_lshrrev_b32 v40, 5, v40; global_store_b32 v40, v41, s[40:41]; s_endpgm"
    ))
});

#[derive(Clone)]
pub struct Bench {
    pub launch: Launch,
    pub code: Vec<u8>,
    pub data: Vec<u8>,
}

impl Bench {
    pub fn new(source: &str, wave_size: WaveSize) -> Self {
        Self {
            launch: launch(wave_size.lanes(), wave_size),
            code: assemble(source),
            data: Vec::new(),
        }
    }

    pub fn gpu(&self, waves: &[Wave]) -> Gpu {
        let mut launch = self.launch;
        launch.grid[0] *= waves.len() as u32;
        let gpu = Gpu::new(
            launch,
            &[&PROLOGUE, &self.code, &EPILOGUE].map(Vec::as_slice).concat(),
            &self.data,
        );
        Gpu { state: Block::new(STATE, bytemuck::cast_slice(waves)), ..gpu }
    }

    /// The waves and the data afterwards.
    pub fn run_with(&self, simd: Simd, waves: &[Wave]) -> Result<(Vec<Wave>, Vec<u8>), Fault> {
        let gpu = self.gpu(waves);
        let outcome = gpu.run(simd);
        let (state, data) = (gpu.state.bytes(), gpu.data.bytes());
        outcome.map(|()| {
            (state.chunks(size_of::<Wave>()).map(bytemuck::pod_read_unaligned).collect(), data)
        })
    }

    /// A wave afterwards, once for each of the host's sets of vector instructions.
    pub fn results(&self, wave: Wave) -> impl Iterator<Item = Wave> {
        Simd::available().map(move |simd| self.run_with(simd, &[wave]).unwrap().0[0])
    }
}

//! An address space with a code region, two data regions and scratch.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use aqueduct_shader::{
    CodeCache, ComputeUnit, Fault, Launch, Memory, Region, Simd, Stop, WaveSize,
};

pub const CODE: u64 = 0x1_0000;
/// `s[0:1]` holds this when a wave starts.
pub const STATE: u64 = 0x20_0000_0000;
/// Its first 1024 bytes lie below a multiple of 4 GiB.
pub const DATA: u64 = 0x30_0000_0000 - 1024;
pub const SCRATCH: u64 = 0x40_0000_0000;
pub const LDS_APERTURE: u64 = 1 << 48;
pub const SCRATCH_APERTURE: u64 = 2 << 48;
pub const CLOCK: u64 = 0x1234_5678_9abc;

/// `rsrc1` with denormals kept, IEEE mode and 64 vector registers or more.
pub const USUAL_RSRC1: u32 = 0xf << 16 | 1 << 21 | 1 << 23 | 15;

const FENCE_WORDS: usize = 1024;
const FENCE: u32 = 0xdead_beef;

/// A region's memory, with a fence of known words on each side.
pub struct Block {
    base: u64,
    len: usize,
    words: Vec<AtomicU32>,
    pub writable: bool,
}

impl Block {
    pub fn new(base: u64, bytes: &[u8]) -> Self {
        let mut padded = bytes.to_vec();
        padded.extend(&FENCE.to_le_bytes()[bytes.len() % 4..]);
        let inside = padded.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let words = [FENCE; FENCE_WORDS].into_iter().chain(inside).chain([FENCE; FENCE_WORDS]);
        Self {
            base,
            len: bytes.len(),
            words: words.map(AtomicU32::new).collect(),
            writable: base != CODE,
        }
    }

    pub fn word(&self, index: usize) -> &AtomicU32 {
        &self.words[FENCE_WORDS + index]
    }

    /// Panics if anything beside the region has been written.
    pub fn bytes(&self) -> Vec<u8> {
        let all: Vec<u8> =
            self.words.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect();
        let inside = 4 * FENCE_WORDS..4 * FENCE_WORDS + self.len;
        let mut outside = (0..inside.start).chain(inside.end..all.len());
        assert!(
            outside.all(|at| all[at] == FENCE.to_le_bytes()[at % 4]),
            "a write beside {:#x}",
            self.base
        );
        all[inside].to_vec()
    }
}

pub struct Gpu {
    pub launch: Launch,
    pub code: Block,
    pub state: Block,
    pub data: Block,
    pub scratch: Block,
}

// SAFETY: each region lies in a vector of atomics that lives as long as the GPU.
unsafe impl Memory for Gpu {
    fn region(&self, address: u64) -> Option<Region> {
        let block = self
            .blocks()
            .into_iter()
            .find(|block| address.wrapping_sub(block.base) < block.len as u64)?;
        Some(Region {
            base: block.base,
            len: block.len as u64,
            host: block.words.as_ptr().wrapping_add(FENCE_WORDS).cast_mut().cast(),
            writable: block.writable,
            executable: block.base == CODE,
        })
    }

    fn clock(&self) -> u64 {
        CLOCK
    }
}

/// One workgroup. `s[0:1]` holds [`STATE`], `s[2:3]` [`DATA`], and `s4` to `s6` the workgroup's id.
pub fn launch(items: u32, wave_size: WaveSize) -> Launch {
    let mut user_sgprs = [0; 32];
    user_sgprs[..4]
        .copy_from_slice(&[STATE, STATE >> 32, DATA, DATA >> 32].map(|word| word as u32));
    Launch {
        entry: CODE,
        rsrc1: USUAL_RSRC1,
        rsrc2: 4 << 1 | 7 << 7 | 2 << 11,
        wave_size,
        user_sgprs,
        grid: [items, 1, 1],
        workgroup: [items, 1, 1],
        lds_aperture: LDS_APERTURE,
        scratch_aperture: SCRATCH_APERTURE,
        doorbell_id: 77,
        ..Launch::default()
    }
}

impl Gpu {
    pub fn new(launch: Launch, code: &[u8], data: &[u8]) -> Self {
        Self {
            launch,
            code: Block::new(CODE, code),
            state: Block::new(STATE, &[]),
            data: Block::new(DATA, data),
            scratch: Block::new(SCRATCH, &vec![0; launch.scratch_bytes() as usize]),
        }
    }

    pub fn blocks(&self) -> [&Block; 4] {
        [&self.code, &self.state, &self.data, &self.scratch]
    }

    pub fn start(&self) -> ComputeUnit {
        let mut unit = ComputeUnit::new();
        unit.start(&self.launch, 0..u64::MAX, SCRATCH).unwrap();
        unit
    }

    /// Runs the whole grid.
    pub fn run(&self, simd: Simd) -> Result<(), Fault> {
        let (mut unit, mut code, mut budget) =
            (self.start(), CodeCache::with_simd(simd), 50_000_000);
        loop {
            match unit.run(&mut code, self, &mut budget) {
                Stop::Finished => return Ok(()),
                Stop::Fault(fault) => return Err(fault),
                Stop::OutOfBudget => panic!("the kernel does not end"),
                Stop::Sleeping | Stop::Interrupt { .. } => {}
            }
        }
    }

    pub fn words(&self) -> Vec<u32> {
        self.data.bytes().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
    }
}

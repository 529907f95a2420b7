//! Translates machine code into steps, one basic block at a time, when a wave first gets there.

mod builder;
mod control;
mod cross_lane;
mod memory;
mod planning;
mod value;
mod vector;
mod wide;

use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use hashbrown::HashMap;

use crate::exec::memory::Bus;
use crate::exec::{Op, Sgpr};
use crate::mode::Mode;
use crate::{FaultKind, Launch, OutOfMemory, Simd, WaveSize, heap};
use builder::Builder;

/// A place in the code, with all else that its translation depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub pc: u64,
    pub mode: Mode,
    pub wave_size: WaveSize,
    pub vector_registers: u16,
}

impl Site {
    /// Where the waves of a launch begin.
    pub fn entry(launch: &Launch) -> Self {
        let (pc, mode) = (launch.entry, Mode::from_rsrc1(launch.rsrc1));
        Self { pc, mode, wave_size: launch.wave_size, vector_registers: launch.vector_registers() }
    }
}

/// A block of one cache. It is good until the cache is cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockId(u32);

/// Why a wave stands still.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Barrier,
    Sleep,
    Interrupt,
}

/// Where waves go after a block.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Untranslated,
    Jump(BlockId),
    /// Depends on whether both registers are zero.
    Branch {
        test: [Sgpr; 2],
        zero: BlockId,
        other: BlockId,
    },
    /// To [`Sgpr::NEXT_PC`], in [`Sgpr::NEXT_MODE`].
    Computed,
    Pause(Pause, BlockId),
    End,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub site: Site,
    pub exit: Exit,
    pub instructions: u32,
    /// What it takes from a budget for each row.
    pub cost: u32,
    ops: Range<usize>,
}

/// Translated code of one address space, by address. Each worker thread keeps its own.
#[derive(Default)]
pub struct CodeCache {
    simd: Option<Simd>,
    ops: Vec<Op>,
    blocks: Vec<Block>,
    index: Option<HashMap<Site, BlockId>>,
}

impl CodeCache {
    /// With this many steps and blocks, some tens of megabytes, the cache starts afresh.
    const CAPACITY: usize = 1 << 19;
    /// The most instructions in a block. Budgets are checked between blocks.
    const LONGEST_BLOCK: u32 = 512;

    /// An empty cache for the host's fastest vector instructions. It allocates nothing.
    pub const fn new() -> Self {
        Self { simd: None, ops: Vec::new(), blocks: Vec::new(), index: None }
    }

    /// An empty cache for a chosen set of vector instructions.
    pub fn with_simd(simd: Simd) -> Self {
        Self { simd: Some(simd), ..Self::new() }
    }

    /// Forgets all code. Units that are under way may go on afterwards.
    pub fn clear(&mut self) {
        self.ops.clear();
        self.blocks.clear();
        self.index.iter_mut().for_each(HashMap::clear);
    }

    pub(crate) fn simd(&mut self) -> Simd {
        *self.simd.get_or_insert_with(Simd::best)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.ops.len() + self.blocks.len() >= Self::CAPACITY
    }

    #[inline(always)]
    pub(crate) fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }

    #[inline(always)]
    pub(crate) fn ops(&self, block: &Block) -> &[Op] {
        &self.ops[block.ops.clone()]
    }

    fn find(&self, site: &Site) -> Option<BlockId> {
        self.index.as_ref()?.get(site).copied()
    }

    /// The block that begins at a site. It may be untranslated.
    pub(crate) fn enter(&mut self, site: Site) -> Result<BlockId, OutOfMemory> {
        if let Some(id) = self.find(&site) {
            return Ok(id);
        }
        let id = BlockId(self.blocks.len() as u32);
        heap::push(
            &mut self.blocks,
            Block { site, exit: Exit::Untranslated, instructions: 0, cost: 0, ops: 0..0 },
        )?;
        heap::insert(self.index.get_or_insert_default(), site, id)?;
        Ok(id)
    }

    /// Translates a block. An instruction that cannot run ends the block before it, so a fault is
    /// always the first instruction's, and is raised only when a wave gets there.
    #[cold]
    pub(crate) fn translate(&mut self, id: BlockId, bus: &mut Bus<'_>) -> Result<(), FaultKind> {
        let (site, first_op) = (self.block(id).site, self.ops.len());
        let simd = self.simd();
        let mut builder = Builder::new(self, simd, site);
        let mut instructions = 0;
        let exit = loop {
            let (here, op_count) = (builder.site, builder.cache.ops.len());
            // Stopping where another block begins lets waves that parted meet again there.
            if instructions == Self::LONGEST_BLOCK
                || instructions > 0 && builder.cache.find(&here).is_some()
            {
                break builder.cache.enter(here).map(Exit::Jump).map_err(FaultKind::from);
            }
            match bus
                .fetch(here.pc, site.wave_size)
                .and_then(|instruction| builder.add(&instruction))
            {
                Ok(None) => instructions += 1,
                Ok(Some(exit)) => break Ok(exit),
                Err(fault) if instructions == 0 => break Err(fault),
                // It may have taken the last instruction's step with it.
                Err(fault @ FaultKind::OutOfMemory(_)) => break Err(fault),
                Err(_) => {
                    builder.cache.ops.truncate(op_count);
                    break builder.cache.enter(here).map(Exit::Jump).map_err(FaultKind::from);
                }
            }
        };
        let (instructions, cost) = (instructions + 1, instructions + 1 + builder.surcharge);
        let exit = exit.inspect_err(|_| self.ops.truncate(first_op))?;
        self.blocks[id.0 as usize] =
            Block { site, exit, instructions, cost, ops: first_op..self.ops.len() };
        Ok(())
    }
}

impl fmt::Debug for CodeCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeCache").field("blocks", &self.blocks.len()).finish_non_exhaustive()
    }
}

//! Checks a dispatch packet and its kernel descriptor, and works out how its waves start.

use aqueduct_core::abi::{
    CodeProperties, DispatchPacket, KernelDescriptor, QueueStatus, ScratchState,
};
use aqueduct_core::{Access, FaultKind};
use aqueduct_shader::{Launch, WaveSize};

use crate::device::driver::{Fault, Outcome, require};
use crate::device::view::{View, check_alignment};

/// The most units that serve one dispatch, whatever the chip could hold.
const MAX_UNITS: u32 = 512;

/// The `PRIV` bit of `COMPUTE_PGM_RSRC1`.
const PRIVILEGED: u32 = 1 << 20;

/// A dispatch that is ready to run.
#[derive(Default)]
pub struct Dispatch {
    pub launch: Launch,
    pub kernel_object: u64,
    /// How many workgroups a unit runs side by side.
    pub batch: u64,
    /// The most that it may be given at once.
    pub max_run: u64,
    /// How many units' waves fit on the chip, and in the scratch memory.
    pub max_units: u32,
    /// How many of them may run at the same instant.
    pub max_running: u32,
    pub scratch_address: u64,
    /// From one unit's scratch to the next one's.
    pub scratch_stride: u64,
}

/// Where a packet came from.
pub struct Source {
    pub slot: u64,
    pub queue: u64,
    pub scratch: ScratchState,
}

pub enum Plan {
    Run,
    /// There is nothing to run.
    Skip,
    AskForScratch(QueueStatus),
}

impl Dispatch {
    /// Becomes the dispatch of `packet`, if the plan is to run it.
    #[inline]
    pub fn plan(&mut self, view: &View, packet: &DispatchPacket, source: &Source) -> Outcome<Plan> {
        let (turn, setup) = (view.turn, view.turn.setup());
        let chip = &setup.chip;
        check_shape(packet, chip.lds_bytes)?;
        check_alignment(packet.kernel_object, 64, "the kernel descriptor")?;
        check_alignment(packet.kernarg_address, 16, "the block of kernel arguments")?;
        let descriptor: KernelDescriptor =
            view.read(packet.kernel_object, Access::Read, "the kernel descriptor")?;
        let is_wave32 = descriptor.wave_size() == 32;
        self.launch = Launch {
            entry: packet.kernel_object.wrapping_add_signed(descriptor.entry_offset),
            rsrc1: descriptor.rsrc1,
            rsrc2: descriptor.rsrc2,
            wave_size: if is_wave32 { WaveSize::Wave32 } else { WaveSize::Wave64 },
            user_sgprs: [0; 32],
            grid: packet.grid_size,
            workgroup: packet.workgroup_size.map(u32::from),
            lds_bytes: packet.group_segment_size,
            private_bytes: packet.private_segment_size,
            lds_aperture: chip.group_aperture,
            scratch_aperture: chip.private_aperture,
            doorbell_id: setup.id,
        };

        let launch = &mut self.launch;
        let scratch = match launch.private_bytes {
            0 => None,
            _ => match Scratch::find(view, launch, &source.scratch)? {
                None if is_wave32 => return Ok(Plan::AskForScratch(QueueStatus::SCRATCH_WAVE32)),
                None => return Ok(Plan::AskForScratch(QueueStatus::SCRATCH_WAVE64)),
                found => found,
            },
        };
        if !chip.runs_shaders() || launch.workgroup_count() == 0 {
            return Ok(Plan::Skip);
        }

        check_descriptor(view, packet, &descriptor, launch.entry)?;
        set_user_sgprs(launch, &descriptor, packet, source, turn.read_index())?;

        let (batch, max_running) = (launch.workgroups_at_once(), turn.enabled_cus());
        let resident_waves = max_running.saturating_mul(chip.waves_per_cu);
        self.max_units =
            resident_waves.div_ceil(batch * launch.waves_per_workgroup()).clamp(1, MAX_UNITS);
        (self.batch, self.max_run, self.max_running) = (batch.into(), u64::MAX, max_running);
        self.kernel_object = packet.kernel_object;
        (self.scratch_address, self.scratch_stride) = (source.scratch.address, 0);
        if let Some(scratch) = &scratch {
            self.fit_into(scratch);
        }
        Ok(Plan::Run)
    }

    fn fit_into(&mut self, scratch: &Scratch) {
        self.scratch_stride = self.launch.scratch_bytes();
        if self.scratch_stride > scratch.bytes {
            // A unit that is given one workgroup at a time uses only the first one's part.
            self.scratch_stride /= self.batch;
            (self.batch, self.max_run) = (1, 1);
        }
        self.max_units = (scratch.bytes / self.scratch_stride).min(self.max_units.into()) as u32;
    }
}

/// A queue's scratch memory, checked to be mapped and to hold a workgroup.
struct Scratch {
    bytes: u64,
}

impl Scratch {
    /// Finds none if the host has yet to provide enough.
    fn find(view: &View, launch: &Launch, state: &ScratchState) -> Outcome<Option<Self>> {
        let (format, lane_bytes) = (&view.turn.setup().chip.scratch, launch.private_bytes);
        let Some(needed) = format.wave_bytes(lane_bytes, launch.wave_size.lanes()) else {
            let detail = format_args!("no wave can have {lane_bytes} bytes for each work-item");
            return Err(Fault::new(FaultKind::Scratch, detail));
        };
        let (wave_bytes, waves) = format.decode(state);
        if wave_bytes < needed {
            return Ok(None);
        }
        if waves < launch.waves_per_workgroup() {
            // A card asks only about a wave's size, and would wait for ever for more waves.
            let detail =
                format_args!("the queue's scratch holds only {waves} waves of a workgroup");
            return Err(Fault::new(FaultKind::Scratch, detail));
        }
        let bytes = u64::from(wave_bytes) * u64::from(waves);
        view.check(state.address, bytes, Access::Write, "the queue's scratch memory")?;
        Ok(Some(Self { bytes }))
    }
}

fn check_shape(packet: &DispatchPacket, max_lds_bytes: u32) -> Outcome {
    let DispatchPacket { dimensions, workgroup_size, grid_size, group_segment_size, .. } = *packet;
    require!((1..=3).contains(&dimensions), DIMENSIONS, "a grid has no {dimensions} dimensions");
    require!(
        (dimensions.into()..3).all(|axis: usize| grid_size[axis] == 1 && workgroup_size[axis] == 1),
        DIMENSIONS,
        "a grid of {grid_size:?} in workgroups of {workgroup_size:?} is not {dimensions}-dimensional"
    );
    let most = Launch::MAX_WORKGROUP_SIZE;
    let work_items: u64 = workgroup_size.iter().map(|&size| u64::from(size)).product();
    require!(
        (1..=most.into()).contains(&work_items),
        WORKGROUP_SIZE,
        "a workgroup of {workgroup_size:?} must have 1 to {most} work-items"
    );
    require!(
        group_segment_size <= max_lds_bytes,
        GROUP_SEGMENT,
        "a workgroup asks for {group_segment_size} bytes of LDS, and can have {max_lds_bytes}"
    );
    Ok(())
}

fn check_descriptor(
    view: &View,
    packet: &DispatchPacket,
    descriptor: &KernelDescriptor,
    entry: u64,
) -> Outcome {
    require!(entry.is_multiple_of(256), CODE, "the entry point {entry:#x} is not 256-byte aligned");
    require!(descriptor.rsrc1 & PRIVILEGED == 0, CODE, "the kernel asks for privileged waves");
    require!(descriptor.kernarg_preload == 0, CODE, "gfx11 cannot preload kernel arguments");
    let (needs, gets) = (descriptor.group_segment_fixed_size, packet.group_segment_size);
    require!(
        needs <= gets,
        GROUP_SEGMENT,
        "the kernel needs {needs} bytes of LDS, and gets {gets}"
    );
    let (needs, gets) = (descriptor.private_segment_fixed_size, packet.private_segment_size);
    if needs > gets {
        let detail = format_args!("each work-item needs {needs} bytes of scratch, and gets {gets}");
        return Err(Fault::new(FaultKind::Scratch, detail));
    }
    // Decoded code outlives its mapping, so the executor might not look.
    view.check(entry, 4, Access::Execute, "the kernel's entry point")?;
    if view.is_stale_code(entry) {
        return Err(stale_code(entry));
    }
    Ok(())
}

pub fn stale_code(address: u64) -> Fault {
    let detail = "the instruction cache has not been invalidated since this code was loaded";
    Fault::new(FaultKind::Memory { address, access: Access::Execute }, detail)
}

fn set_user_sgprs(
    launch: &mut Launch,
    descriptor: &KernelDescriptor,
    packet: &DispatchPacket,
    source: &Source,
    packet_index: u64,
) -> Outcome {
    let mut count = 0;
    let mut offer = |property: CodeProperties, words: &[u32]| {
        if descriptor.code_properties().contains(property) {
            launch.user_sgprs[count..count + words.len()].copy_from_slice(words);
            count += words.len();
        }
    };
    let pair = |value: u64| [value as u32, (value >> 32) as u32];
    offer(CodeProperties::PRIVATE_SEGMENT_BUFFER, &{ source.scratch.descriptor });
    offer(CodeProperties::DISPATCH_PTR, &pair(source.slot));
    offer(CodeProperties::QUEUE_PTR, &pair(source.queue));
    offer(CodeProperties::KERNARG_SEGMENT_PTR, &pair(packet.kernarg_address));
    offer(CodeProperties::DISPATCH_ID, &pair(packet_index));
    offer(CodeProperties::FLAT_SCRATCH_INIT, &pair(source.scratch.address));
    offer(CodeProperties::PRIVATE_SEGMENT_SIZE, &[packet.private_segment_size.next_multiple_of(4)]);
    let declared = (descriptor.rsrc2 >> 1 & 0x1f) as usize;
    require!(count <= declared, CODE, "the kernel asks for {count} user SGPRs and has {declared}");
    Ok(())
}

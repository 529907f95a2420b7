//! The host's side of one running guest.

use std::{collections::BTreeMap, time::Instant};

use aqueduct_linux::{
    BufferOptions, Context, ContextOptions, Machine, Recording, Text, Trace, Trust,
};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::{Access, Error, Grants, Result, api, quotas::MemoryMeter};

/// The data of a guest's `Store`. Dropping it kills the guest's work and frees all that it held.
pub(crate) struct Sandbox {
    pub grants: Grants,
    /// The guest's own GPU address space.
    pub context: Context,
    pub handles: api::Handles,
    pub programs: api::Programs,
    pub queues: api::Queues,
    /// Room for the arguments of one launch, kept so that a launch allocates nothing.
    pub arguments: Vec<api::Argument>,
    pub inputs: BTreeMap<String, api::Region>,
    /// The outputs that the host expects, and what the guest has handed back for each.
    pub outputs: BTreeMap<String, Option<api::Region>>,
    pub told_of_fault: bool,
    pub trace: Option<Trace>,
    pub meter: MemoryMeter,
    wasi: WasiCtx,
    wasi_handles: ResourceTable,
}

impl Sandbox {
    pub(crate) fn new(
        machine: &Machine,
        mut grants: Grants,
        wasi: WasiCtx,
        deadline: Instant,
    ) -> Result<Self> {
        let quotas = grants.quotas;
        for &index in &grants.devices {
            let device = machine.device_info(index)?;
            if grants.guest_code && !device.clears_lds && !grants.lds_leak {
                return Err(Error::LdsLeak(device.name.clone()));
            }
        }
        let context = machine.context(ContextOptions {
            trust: Trust::Untrusted,
            memory_limit: Some(quotas.gpu_memory),
            ..ContextOptions::default()
        })?;
        context.set_timeout(Some(deadline.saturating_duration_since(Instant::now())));
        let trace = grants.trace.then(|| context.trace()).transpose()?;

        let mut inputs = BTreeMap::new();
        for (name, (contents, access)) in std::mem::take(&mut grants.inputs) {
            let first = grants.devices.first();
            let first = first
                .ok_or_else(|| Error::grant(format_args!("the input `{name}` needs a device")))?;
            let options =
                BufferOptions { read_only: access == Access::ReadOnly, ..BufferOptions::default() };
            let buffer = context.device(*first)?.buffer_with(&contents, options);
            let buffer = buffer.map_err(|error| Error::from_gpu(error, quotas.time))?;
            buffer.set_label(&name);
            inputs.insert(name, buffer.into());
        }
        let mut wasi_handles = ResourceTable::new();
        wasi_handles.set_max_capacity(quotas.wasi_handles as usize);
        Ok(Self {
            context,
            handles: api::Handles::new(quotas.handles),
            programs: api::Programs::default(),
            queues: api::Queues::default(),
            arguments: Vec::new(),
            inputs,
            outputs: grants.outputs.iter().map(|name| (name.clone(), None)).collect(),
            told_of_fault: false,
            trace,
            meter: MemoryMeter::new(quotas.wasm_memory),
            wasi,
            wasi_handles,
            grants,
        })
    }

    /// Reads the outputs of a guest that claims success. It may not know that a kernel faulted.
    pub(crate) fn collect_outputs(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let gpu = |error| Error::from_gpu(error, self.grants.quotas.time);
        if !self.told_of_fault {
            self.context.poll().map_err(gpu)?;
        }
        let read = |(name, buffer): (&String, &Option<api::Region>)| {
            let buffer = buffer.as_ref().ok_or_else(|| Error::MissingOutput(Text::new(name)))?;
            Ok((name.clone(), buffer.view()?.to_vec().map_err(gpu)?))
        };
        self.outputs.iter().map(read).collect()
    }

    pub(crate) fn finish_trace(&mut self) -> Result<Option<Recording>> {
        Ok(self.trace.take().map(Trace::finish).transpose()?)
    }
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.wasi_handles }
    }
}

impl Drop for Sandbox {
    /// Once the queues are dead, nothing else has to wait for its work.
    fn drop(&mut self) {
        self.context.abort();
    }
}

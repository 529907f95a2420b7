//! Compiled guests, and their two kinds of entry point.

use aqueduct_linux::Text;
use wasmtime::{
    Store,
    component::{Component, ComponentExportIndex, InstancePre, Linker},
};
use wasmtime_wasi::I32Exit;

use crate::{Error, Result, api::wit, cache::Cache, sandbox::Sandbox};

/// As much of a script's last error as the host reports.
const MAX_MESSAGE_BYTES: usize = 4096;

/// A component that is compiled and linked, and can run any number of times. Clones are cheap.
#[derive(Clone)]
pub struct Guest {
    linked: InstancePre<Sandbox>,
    entry: Entry,
}

#[derive(Clone, Copy)]
enum Entry {
    /// `run` in `wasi:cli/run`.
    Command(ComponentExportIndex),
    /// `run` in the `script` world.
    Script(ComponentExportIndex),
}

impl Guest {
    /// The size of the largest guest. A Python interpreter takes about 20 MB.
    pub const MAX_BYTES: u64 = 256 << 20;

    pub(crate) fn compile(
        linker: &Linker<Sandbox>,
        cache: Option<&Cache>,
        bytes: &[u8],
    ) -> Result<Self> {
        let invalid = |reason: std::fmt::Arguments| Error::InvalidGuest(Text::new(reason));
        match bytes {
            _ if bytes.len() as u64 > Self::MAX_BYTES => Err("it is larger than 256 MiB"),
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
                Err("it is a core WebAssembly module, not a component; build it for wasm32-wasip2")
            }
            [0, b'a', b's', b'm', ..] => Ok(()),
            _ => Err("it is not a WebAssembly file"),
        }
        .map_err(|reason| invalid(format_args!("{reason}")))?;

        let component = match cache {
            Some(cache) => cache.compile(linker.engine(), bytes),
            None => Component::from_binary(linker.engine(), bytes),
        };
        let component = component.map_err(|error| {
            invalid(format_args!("it is truncated or invalid WebAssembly: {}", error.root_cause()))
        })?;
        let linked = linker.instantiate_pre(&component).map_err(|error| {
            invalid(format_args!("it needs what this host does not offer: {error:#}"))
        })?;
        let command = component.get_export_index(None, "wasi:cli/run@0.2.0");
        let entry = component.get_export_index(command.as_ref(), "run").ok_or_else(|| {
            invalid(format_args!("it has no entry point; give it a `main`, or export `run`"))
        })?;
        let entry = if command.is_some() { Entry::Command(entry) } else { Entry::Script(entry) };
        Ok(Self { linked, entry })
    }

    /// Runs the guest to its end, and returns its exit status.
    pub(crate) async fn run(&self, store: &mut Store<Sandbox>) -> wasmtime::Result<u8> {
        self.call_entry(store).await.or_else(|error| match error.downcast_ref() {
            Some(&I32Exit(status)) => Ok(status as u8),
            None => Err(error),
        })
    }

    async fn call_entry(&self, store: &mut Store<Sandbox>) -> wasmtime::Result<u8> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let mistyped = |error: wasmtime::Error| {
            Error::InvalidGuest(Text::new(format_args!("its `run` has the wrong type: {error:#}")))
        };
        match self.entry {
            Entry::Command(index) => {
                let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, index);
                let (result,) = run.map_err(mistyped)?.call_async(store, ()).await?;
                Ok(result.is_err().into())
            }
            Entry::Script(index) => {
                let run =
                    instance.get_typed_func::<(), (Result<(), wit::Error>,)>(&mut *store, index);
                let (result,) = run.map_err(mistyped)?.call_async(store, ()).await?;
                let Err(wit::Error { message, .. }) = result else { return Ok(0) };
                let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
                Err(Error::Script(Text::new(message)).into())
            }
        }
    }
}

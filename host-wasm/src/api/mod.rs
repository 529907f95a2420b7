//! The functions of `wit/gpu.wit`.
//!
//! They are linked by hand. Generated bindings would copy each list and string out of the guest
//! into an allocation that cannot fail, and these read them in place.

mod buffer;
mod code;
mod contents;
mod device;
mod failure;
mod handles;
mod launch;
mod lent;
mod queue;
mod region;
mod signal;

use std::borrow::Cow;

use wasmtime::{
    AsContextMut, StoreContextMut,
    component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower, WasmList, WasmStr},
};

pub(crate) use self::{
    code::Programs, handles::Handles, launch::Argument, queue::Queues, region::Region,
};
use self::{
    failure::{Failure, Result},
    lent::Lent,
};
use crate::sandbox::Sandbox;

mod generated {
    wasmtime::component::bindgen!("command");
}

/// The records and enums of the interface.
pub(crate) use generated::aqueduct::gpu::gpu as wit;

/// The mangled name of a C++ template can be long, but not this long.
const MAX_NAME_BYTES: usize = 64 << 10;

/// A call from a guest: its sandbox and its memory.
type Call<'a> = StoreContextMut<'a, Sandbox>;

pub(crate) fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    let mut api = Api(linker.instance("aqueduct:gpu/gpu@0.1.0")?);
    let parts = [
        handles::link,
        device::link,
        buffer::link,
        code::link,
        launch::link,
        queue::link,
        signal::link,
    ];
    parts.into_iter().try_for_each(|link| link(&mut api))
}

struct Api<'a>(LinkerInstance<'a, Sandbox>);

impl Api<'_> {
    /// Defines a function that returns a `result`.
    fn fallible<P: ComponentNamedList + Lift + 'static, R: Lower + 'static>(
        &mut self,
        name: &'static str,
        function: impl Fn(Call, P) -> Result<R> + Send + Sync + 'static,
    ) -> wasmtime::Result<()> {
        self.plain(name, move |mut call, parameters| {
            Ok((match function(call.as_context_mut(), parameters) {
                Ok(value) => Ok(value),
                Err(failure) => Err(failure.for_guest(call.data_mut()).map_err(Failure::Trap)?),
            },))
        })
    }

    /// Defines a function that has no way to report a failure, so that one ends the guest.
    fn plain<P: ComponentNamedList + Lift + 'static, R: ComponentNamedList + Lower + 'static>(
        &mut self,
        name: &'static str,
        function: impl Fn(Call, P) -> Result<R> + Send + Sync + 'static,
    ) -> wasmtime::Result<()> {
        self.0.func_wrap(name, move |call, parameters| serve(name, &function, call, parameters))
    }
}

/// Never inlined, so that profiles and backtraces tell our part of a call from wasmtime's.
#[inline(never)]
fn serve<P, R>(
    name: &str,
    function: &impl Fn(Call, P) -> Result<R>,
    mut call: Call,
    parameters: P,
) -> wasmtime::Result<R> {
    let start_ns = call.data().trace.as_ref().map(|_| call.data().context.machine().now_ns());
    let result = function(call.as_context_mut(), parameters);
    if let Some((trace, start_ns)) = call.data().trace.as_ref().zip(start_ns) {
        trace.host_span(name.trim_start_matches("[method]"), start_ns);
    }
    result.map_err(Failure::into_trap)
}

/// A name in the guest's memory.
fn name<'a>(call: &'a Call, name: &WasmStr) -> Result<Cow<'a, str>> {
    let name = name.to_str(call)?;
    if name.len() > MAX_NAME_BYTES {
        return Err(Failure::invalid(format_args!("a name of {} bytes is too long", name.len())));
    }
    Ok(name)
}

/// Copies a list of things that hold handles out of the guest. It may be as long as their quota.
fn lift_all<T: Lift>(call: &mut Call, list: &WasmList<T>) -> Result<Vec<T>> {
    let most = call.data().grants.quotas.handles;
    if list.len() > most as usize {
        return Err(Failure::quota(format_args!("a list may name at most {most} handles")));
    }
    collect(list.iter(call.as_context_mut())?.map(|item| Ok(item?)))
}

fn collect<T>(items: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(items.len())?;
    for item in items {
        all.push(item?);
    }
    Ok(all)
}

fn string(text: &str) -> Result<String> {
    let mut string = String::new();
    string.try_reserve_exact(text.len())?;
    Ok(string + text)
}

//! WASI, as wasmtime implements it but for one function.

use wasmtime::{
    StoreContextMut,
    component::{Linker, Resource, WasmStr},
};
use wasmtime_wasi::p2::bindings::filesystem::types::{Descriptor, ErrorCode};

use crate::sandbox::Sandbox;

pub(crate) fn link(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // Under any other version's name, the refusal would replace nothing.
    wasmtime::ensure!(refuse_links(linker).is_err(), "wasmtime has another version of WASI");
    refuse_links(linker.allow_shadowing(true))?;
    linker.allow_shadowing(false);
    Ok(())
}

/// A guest cannot follow a symbolic link out of its folder, but other programs would.
fn refuse_links(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    linker.instance("wasi:filesystem/types@0.2.12")?.func_wrap(
        "[method]descriptor.symlink-at",
        |_: StoreContextMut<Sandbox>, _: (Resource<Descriptor>, WasmStr, WasmStr)| {
            Ok((Err::<(), _>(ErrorCode::NotPermitted),))
        },
    )
}

//! A host whose functions do nothing, for the same guest. wasmtime still checks and lifts every
//! handle and argument of a launch, as its generated bindings would have it do.

use aqueduct_wasm::Capture;
use wasmtime::{
    Config, Engine, Store,
    component::{Component, Linker, Resource, ResourceTable, ResourceType, types::ComponentItem},
};
use wasmtime_wasi::{
    WasiCtx, WasiCtxView, WasiView, p2::bindings::sync::CommandPre as WasiCommand,
};

use self::aqueduct::gpu::gpu::{
    Argument, Buffer, Device, Error, Grid, Kernel, Program, Queue, Sequence, Signal,
};

wasmtime::component::bindgen!({ path: "../host-wasm/wit", world: "command" });

pub struct Host(WasiCommand<State>);

struct State(WasiCtx, ResourceTable);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

impl Host {
    pub fn new() -> Self {
        let engine = Engine::new(Config::new().epoch_interruption(true)).unwrap();
        let component = Component::new(&engine, aqueduct_tests::puppet::component()).unwrap();
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        link(linker.allow_shadowing(true), &component).unwrap();
        Self(WasiCommand::new(linker.instantiate_pre(&component).unwrap()).unwrap())
    }

    pub fn run(&self, args: &[&str]) -> String {
        let printed = Capture::new(1 << 16);
        let wasi = WasiCtx::builder().args(args).stdout(printed.clone()).build();
        let mut store = Store::new(self.0.engine(), State(wasi, ResourceTable::new()));
        store.set_epoch_deadline(1);
        let command = self.0.instantiate(&mut store).unwrap();
        command.wasi_cli_run().call_run(&mut store).unwrap().unwrap();
        String::from_utf8_lossy(&printed.contents()).into_owned()
    }
}

fn link(linker: &mut Linker<State>, component: &Component) -> wasmtime::Result<()> {
    const NAME: &str = "aqueduct:gpu/gpu@0.1.0";
    let (engine, imports) = (component.engine(), component.component_type());
    let mut api = linker.instance(NAME)?;
    if let ComponentItem::ComponentInstance(imported) = imports.get_import(engine, NAME).unwrap().ty
    {
        for (name, export) in imported.exports(engine) {
            if let ComponentItem::ComponentFunc(_) = export.ty {
                api.func_new(name, |_, _, _, _| {
                    wasmtime::bail!("the benchmark does not call this")
                })?;
            }
        }
    }
    macro_rules! resources {
        ($($name:literal $type:ty),*) => {
            $(api.resource($name, ResourceType::host::<$type>(), |_, _| Ok(()))?;)*
        };
    }
    macro_rules! functions {
        ($($name:literal $parameters:ty => $result:expr;)*) => {
            $(api.func_wrap($name, |_, given: $parameters| {
                std::hint::black_box(&given);
                Ok($result)
            })?;)*
        };
    }
    fn new<T: 'static>() -> (Result<Resource<T>, Error>,) {
        (Ok(Resource::new_own(0)),)
    }
    const DONE: (Result<(), Error>,) = (Ok(()),);
    resources!("device" Device, "buffer" Buffer, "program" Program, "kernel" Kernel, "queue" Queue, "signal" Signal, "sequence" Sequence);
    functions! {
        "open" (u32,) => new::<Device>();
        "[method]device.load" (Resource<Device>, String) => new::<Program>();
        "[method]device.zeros" (Resource<Device>, u64) => new::<Buffer>();
        "[method]device.create-queue" (Resource<Device>,) => new::<Queue>();
        "[method]device.create-signal" (Resource<Device>, i64) => new::<Signal>();
        "[method]program.kernel" (Resource<Program>, String) => new::<Kernel>();
        "[method]signal.store" (Resource<Signal>, i64) => ();
        "[method]queue.barrier-all" (Resource<Queue>, Vec<Resource<Signal>>) => DONE;
        "[method]queue.synchronize" (Resource<Queue>,) => DONE;
        "[method]queue.launch" (Resource<Queue>, Resource<Kernel>, Grid, Vec<Argument>) => DONE;
    }
    Ok(())
}

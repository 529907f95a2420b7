//! `aqueduct launch`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use aqueduct_linux::{Arg, Buffer, Device, Error, FaultKind, Grid, Trace, loader::KernelInfo};
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::{
    argument::{Argument, Kind},
    array::{self, Array, Element, Layout},
    device::DeviceOption,
    files,
    outputs::Outputs,
    trace::TraceOption,
};

/// Arrays move between files and buffers in pieces of this size, which no element straddles.
const PIECE_BYTES: usize = 4 << 20;

/// Run one kernel on arrays in files
#[derive(clap::Args)]
#[command(after_help = "\
Each ARG is one explicit argument of the kernel, in order:
  u32:7  f32:2.5  bytes:HEX   a value: i8 to i64, u8 to u64, f16, f32 or f64; u64:0 is a null pointer
  in:X.npy                    a buffer filled from the file; any other extension means raw bytes
  out:Y.npy:f32:64x32         a buffer of zeros with that type and shape, saved afterwards
  inout:X.npy:Y.npy           a buffer filled from the first file, and saved to the second")]
pub struct Launch {
    /// A code object, bundle or archive
    file: PathBuf,
    /// The name of the kernel
    kernel: String,
    /// The size of the grid, in work-items
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse)]
    grid: Sizes,
    /// The size of a workgroup
    #[arg(long, value_name = "X[,Y,Z]", value_parser = Sizes::parse)]
    workgroup: Sizes,
    /// LDS for each workgroup, beyond the kernel's own
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,
    /// The stack of each work-item, if the kernel has recursion or indirect calls
    #[arg(long, value_name = "BYTES", default_value_t = Grid::DEFAULT_STACK_BYTES)]
    stack: u32,
    /// Pass an array's bytes even to a pointer of another type
    #[arg(long)]
    reinterpret: bool,
    /// Kill the kernel after this long
    #[arg(long, value_name = "DURATION", default_value_t = Duration::from_secs(60).into())]
    timeout: humantime::Duration,
    #[command(flatten)]
    trace: TraceOption,
    /// The kernel's arguments
    #[arg(value_name = "ARG", value_parser = OsStringValueParser::new().try_map(Argument::parse))]
    args: Vec<Argument>,
}

/// An argument that is ready for the GPU.
enum Prepared<'a> {
    Value(Arg<'a>),
    Buffer(Buffer<u8>, Layout),
}

/// Ends the context when dropped. Destructors could change no output, and might never end.
struct SkipDestructors<'a>(&'a Device);

impl Drop for SkipDestructors<'_> {
    fn drop(&mut self) {
        self.0.context().abort();
    }
}

/// One to three sizes.
#[derive(Clone)]
struct Sizes(Vec<u32>);

impl Sizes {
    fn parse(text: &str) -> Result<Self> {
        let sizes = text.split(',').map(|size| size.trim().parse()).collect::<Result<Vec<_>, _>>();
        let sizes =
            sizes.ok().context("sizes are 32-bit numbers with commas between, as in 64,32")?;
        ensure!(sizes.len() <= 3, "there are at most three dimensions");
        Ok(Self(sizes))
    }

    fn padded<const N: usize>(&self) -> [u32; N] {
        std::array::from_fn(|axis| self.0.get(axis).copied().unwrap_or(1))
    }
}

impl Launch {
    pub fn run(self, device: &DeviceOption) -> Result<ExitCode> {
        let code = files::Code::open(&self.file)?;
        let mut outputs = Outputs::plan(
            self.args.iter().filter_map(Argument::destination).chain(self.trace.path()),
        )?;
        let selection = device.select()?;
        let gpu = selection.machine.open(selection.device)?;

        // Loading runs the code's constructors, which may never end either.
        let program = self.in_time(&gpu, || {
            let mut builder = gpu.executable();
            builder.add(code.bytes())?;
            // SAFETY: the user vouches for the code, as for any program that they start.
            unsafe { builder.finish_and_construct() }
        });
        let program = program.with_context(|| format!("cannot load {}", self.file.display()))?;
        let _before_the_program_is_dropped = SkipDestructors(&gpu);
        let kernel = program.kernel(&self.kernel)?;
        let prepared = (0..self.args.len()).map(|index| self.prepare(&gpu, kernel.info(), index));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let args = Vec::from_iter(prepared.iter().map(|argument| match argument {
            Prepared::Value(value) => *value,
            Prepared::Buffer(buffer, _) => Arg::Buffer(buffer.as_view()),
        }));

        let queue = gpu.queue()?;
        let trace = self.trace.path().map(|_| gpu.context().trace()).transpose()?;
        let traced = |call: &str, start_ns| trace.iter().for_each(|t| t.host_span(call, start_ns));
        self.in_time(&gpu, || {
            let start_ns = selection.machine.now_ns();
            // SAFETY: as for loading.
            unsafe { queue.launch(&kernel, self.shape(), args.as_slice()) }?;
            traced("launch", start_ns);
            let start_ns = selection.machine.now_ns();
            queue.synchronize().map(|()| traced("synchronize", start_ns))
        })?;

        self.trace.stage(trace.map(Trace::finish).transpose()?, &mut outputs)?;
        for (argument, prepared) in self.args.iter().zip(prepared) {
            if let (Some(path), Prepared::Buffer(buffer, layout)) =
                (argument.destination(), prepared)
            {
                outputs.stage(path, |file| {
                    file.write_all(&array::header(path, &layout))?;
                    download(&buffer, file)
                })?;
            }
        }
        outputs.commit().map(|()| ExitCode::SUCCESS)
    }

    fn prepare(&self, gpu: &Device, kernel: &KernelInfo, index: usize) -> Result<Prepared<'_>> {
        let allocate = |path: &Path, layout: &Layout| {
            if !self.reinterpret {
                check_type(kernel, index, path, layout.element())?;
            }
            let buffer = gpu.zeros(layout.bytes());
            let buffer =
                buffer.with_context(|| format!("cannot make a buffer for {}", path.display()))?;
            buffer.set_label(path.display());
            anyhow::Ok(buffer)
        };
        Ok(match &self.args[index] {
            Argument::Value(Kind::Integer, bytes) => Prepared::Value(Arg::Integer(bytes)),
            Argument::Value(Kind::Float, bytes) => Prepared::Value(Arg::Float(bytes)),
            Argument::Value(Kind::Bytes, bytes) => Prepared::Value(Arg::Bytes(bytes)),
            Argument::Out(path, layout) => {
                Prepared::Buffer(allocate(path, layout)?, layout.clone())
            }
            Argument::In(path) | Argument::InOut(path, _) => {
                let mut array = Array::open(path, gpu.info().memory_bytes)?;
                let mut buffer = allocate(path, array.layout())?;
                upload(&mut array, &mut buffer)?;
                Prepared::Buffer(buffer, array.layout().clone())
            }
        })
    }

    fn shape(&self) -> Grid {
        let grid = match self.grid.0.len().max(self.workgroup.0.len()) {
            1 => Grid::new::<1>(self.grid.padded(), self.workgroup.padded()),
            2 => Grid::new::<2>(self.grid.padded(), self.workgroup.padded()),
            _ => Grid::new::<3>(self.grid.padded(), self.workgroup.padded()),
        };
        grid.with_lds(self.lds).with_stack(self.stack)
    }

    /// Does `work` under the timeout.
    fn in_time<T>(&self, gpu: &Device, work: impl FnOnce() -> Result<T, Error>) -> Result<T> {
        gpu.context().set_timeout(Some(*self.timeout));
        let result = work();
        gpu.context().set_timeout(None);
        result.map_err(|error| match error {
            Error::Fault(fault) if fault.kind == FaultKind::Deadline => {
                anyhow!("the kernel timed out after {} (--timeout allows more)", self.timeout)
            }
            error => error.into(),
        })
    }
}

/// NumPy's default types rarely suit a kernel, which would take their bytes for other numbers. Only
/// OpenCL's metadata tells what a pointer leads to, and raw bytes may hold anything.
fn check_type(kernel: &KernelInfo, index: usize, path: &Path, element: Element) -> Result<()> {
    let pointer = kernel.explicit_args().get(index).and_then(|parameter| parameter.type_name);
    let Some((pointer, wanted)) = pointer.zip(pointer.and_then(Element::behind)) else {
        return Ok(());
    };
    ensure!(
        element.passes_for(wanted) || (element == Element::BYTE && !array::is_npy(path)),
        "argument {} of kernel `{}` is a {pointer}, but {} is an array of {element}; make it one \
         of {wanted}, or pass its bytes with --reinterpret",
        index + 1,
        kernel.name,
        path.display(),
    );
    Ok(())
}

fn upload(array: &mut Array, buffer: &mut Buffer<u8>) -> Result<()> {
    let mut piece = vec![0; buffer.len().min(PIECE_BYTES)];
    for start in (0..buffer.len()).step_by(PIECE_BYTES) {
        piece.truncate(buffer.len() - start);
        array.read(&mut piece)?;
        buffer.view_mut(start..start + piece.len())?.write(&piece)?;
    }
    Ok(())
}

fn download(buffer: &Buffer<u8>, file: &mut dyn Write) -> io::Result<()> {
    let mut piece = vec![0; buffer.len().min(PIECE_BYTES)];
    for start in (0..buffer.len()).step_by(PIECE_BYTES) {
        piece.truncate(buffer.len() - start);
        let view = buffer.view(start..start + piece.len());
        view.and_then(|view| view.read(&mut piece)).map_err(io::Error::other)?;
        file.write_all(&piece)?;
    }
    Ok(())
}

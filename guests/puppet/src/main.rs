//! A guest that does what the sandbox's tests and benchmark tell it to. Its first argument names
//! the act, and the rest are the act's.

mod bench;
mod hostile;
mod random;
mod refusals;
mod tour;

use std::{
    env,
    io::{self, Read, Write},
    process::ExitCode,
    time::Duration,
};

use aqueduct_guest::{
    Buffer, Comparison, Device, ErrorKind, Grid, Kernel, Program, Queue, Result, raw, wait_all,
};

const ONE: Grid = Grid { size: (1, 1, 1), workgroup: (1, 1, 1), lds_bytes: 0 };

/// What most acts start with.
struct Stage {
    gpu: Device,
    program: Program,
    queue: Queue,
}

impl Stage {
    fn new() -> Result<Self> {
        let gpu = Device::open(0)?;
        Ok(Self { program: gpu.load("puppet")?, queue: gpu.queue()?, gpu })
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        self.program.kernel(name)
    }

    fn start_endless_kernel(self) -> Result<Self> {
        self.queue.launch(&self.kernel("endless")?, ONE, (&self.gpu.zeros::<u32>(1)?,))?;
        Ok(self)
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = env::args().collect();
    let number = |index: usize| args[index].parse::<i128>().unwrap() as u64;
    aqueduct_guest::run(|| {
        match args[1].as_str() {
            "tour" => tour::run()?,
            "refusals" => refusals::bad_parameters()?,
            "ungranted" => refusals::ungranted()?,
            "quotas" => refusals::quotas()?,
            "random" => random::run(&stdin()?)?,
            "bench" => bench::run(&args[2], number(3) as usize)?,

            "load" => drop(Device::open(0)?.load(&args[2])?),
            "load-stdin" => {
                println!("{:?}", Device::open(0)?.load_bytes(&stdin()?)?.kernel_names()?)
            }
            "kernel" => drop(Stage::new()?.kernel(&args[2])?),
            "allocate" => drop(raw::open(0)?.zeros(number(2))?),
            "grow" => drop(std::hint::black_box(vec![1u8; number(2) as usize])),
            "double" => double()?,
            "pipeline" => pipeline()?,
            "cat" => io::stdout().write_all(&stdin()?)?,
            "show" => io::stdout().write_all(&std::fs::read(&args[2])?)?,
            "save" => std::fs::write(&args[2], "saved")?,
            #[expect(deprecated, reason = "its successor for WASI is not stable")]
            "link" => std::fs::soft_link(&args[2], &args[3])?,
            "panic" => panic!("as told"),

            "spin" => loop {
                std::hint::black_box(());
            },
            "sleep" => std::thread::sleep(Duration::from_secs(3600)),
            "flood" => loop {
                io::stdout().write_all(&[b'\n'; 4096])?;
            },
            "wait" => {
                let signal = Device::open(0)?.signal(1)?;
                wait_all(&[signal.is(Comparison::Equal, 0)], None)?;
            }
            "endless" => Stage::new()?.start_endless_kernel()?.queue.synchronize()?,
            "abandon" => drop(Stage::new()?.start_endless_kernel()?),
            "clog" => hostile::clog()?,

            "stray" => hostile::stray(number(2))?,
            "handle-fault" => assert_eq!(hostile::stray(16).unwrap_err().kind, ErrorKind::Fault),
            "miss-fault" => hostile::miss_fault()?,
            "forge" => hostile::forge(number(2) as u32),
            "stale" => hostile::stale()?,
            "confuse" => hostile::confuse()?,
            "scribble" => hostile::scribble()?,
            "hoard" => hostile::hoard(number(2) as u32)?,
            "peek" => hostile::peek(number(2))?,
            "scan" => hostile::scan(
                number(2) as u32,
                number(3) as i32,
                number(4) as u32,
                number(5) as u32,
            )?,
            "litter" => hostile::litter(number(2) as u32)?,
            "rummage" => hostile::rummage(number(2) as u32)?,
            "vandalise" => hostile::vandalise(number(2) as u32, number(3))?,
            act => panic!("no act is called {act}"),
        }
        Ok(())
    })
}

fn stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

/// Hands back twice the input, and leaves the waiting to the host.
fn double() -> Result<()> {
    let stage = Stage::new()?;
    let x = Buffer::<u32>::input("x")?;
    let (y, n) = (stage.gpu.zeros::<u32>(x.len())?, x.len() as u32);
    y.output("y")?;
    stage.queue.launch(
        &stage.kernel("add")?,
        Grid::linear(n.next_multiple_of(64), 64),
        (&x, &x, &y, n),
    )
}

fn pipeline() -> Result<()> {
    let stage = Stage::new()?;
    let (x, y) = (stage.gpu.zeros::<u32>(1)?, stage.gpu.zeros::<u32>(1)?);
    stage.queue.launch(&stage.kernel("bump")?, ONE, (&x, 1u32))?;
    stage.queue.copy(&x, &y)?;
    stage.queue.synchronize()
}

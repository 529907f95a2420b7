//! The `aqueduct` command. Each subcommand has a file of its own.

mod argument;
mod array;
mod device;
mod devices;
mod events;
mod examples;
mod exec;
mod files;
mod inspect;
mod launch;
mod outputs;
mod progress;
mod reference;
mod run;
mod selftest;
mod trace;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use aqueduct_linux::Text;
use clap::{Parser, Subcommand};

use crate::device::DeviceOption;

/// Run AMD GPU kernels without ROCm, from sandboxed WebAssembly guests or from the shell.
#[derive(Parser)]
#[command(name = "aqueduct", version = aqueduct_linux::VERSION)]
struct Cli {
    #[command(flatten)]
    device: DeviceOption,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Launch(launch::Launch),
    Inspect(inspect::Inspect),
    Exec(exec::Exec),
    Devices(devices::Devices),
    Events(events::Events),
    Selftest(selftest::Selftest),
    Examples(examples::Examples),
    Completions(reference::Completions),
    Manual(reference::Manual),
}

fn main() -> ExitCode {
    let Cli { device, command } = Cli::try_parse().unwrap_or_else(|error| exit_with_usage(&error));
    let result = match command {
        Command::Run(command) => command.run(&device),
        Command::Launch(command) => command.run(&device),
        Command::Inspect(command) => command.run(),
        Command::Exec(command) => command.run(&device),
        Command::Devices(command) => command.run(&device),
        Command::Events(command) => command.run(&device),
        Command::Selftest(command) => command.run(&device),
        Command::Examples(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Manual(command) => command.run(),
    };
    result.unwrap_or_else(|error| {
        // The reader of stdout has seen enough, as `head` does.
        if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        tell(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Writes one line to stderr. It may hold paths and names from files, so it is escaped.
fn tell(message: impl Display) {
    let line = format!("{}\n", Text::new(message));
    let _nobody_listens = io::stderr().write_all(line.as_bytes());
}

/// As `Error::exit`, but the arguments that the message repeats are escaped.
fn exit_with_usage(error: &clap::Error) -> ! {
    if !error.use_stderr() {
        error.exit();
    }
    error.render().to_string().lines().for_each(tell);
    std::process::exit(error.exit_code())
}

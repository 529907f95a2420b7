//! Agents, and the handles of everything that is fixed when the runtime starts.

mod agent;
mod cache;
mod cpu;
pub mod isa;

use std::sync::OnceLock;

use aqueduct_linux::Machine;
use aqueduct_linux::platform::{DeviceDetails, DeviceInfo};
pub use cpu::memory_bytes as host_memory_bytes;

use crate::abi::{Outcome, Status};
use crate::runtime::Runtime;

/// The kinds of handle that hold their meaning in their low word, and so need no table.
#[derive(Clone, Copy)]
pub enum Fixed {
    Agent = 0xa1,
    Pool,
    Cache,
    Isa,
    Wavefront,
}

impl Fixed {
    #[inline]
    pub fn handle(self, meaning: u32) -> u64 {
        (self as u64) << 32 | u64::from(meaning)
    }

    #[inline]
    pub fn meaning(self, handle: u64) -> Option<u32> {
        (handle >> 32 == self as u64).then_some(handle as u32)
    }
}

/// All the CPUs are one agent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Cpu,
    /// By its index in the machine, which counts hidden GPUs too.
    Gpu(usize),
}

impl Agent {
    /// A number below 256.
    #[inline]
    pub fn number(self) -> u32 {
        self.device().map_or(0, |device| device as u32 + 1)
    }

    #[inline]
    pub fn handle(self) -> u64 {
        Fixed::Agent.handle(self.number())
    }

    #[inline]
    pub fn device(self) -> Option<usize> {
        match self {
            Self::Cpu => None,
            Self::Gpu(device) => Some(device),
        }
    }
}

pub struct Topology {
    /// In the program's order.
    visible: Vec<usize>,
    /// For each of the machine's GPUs; `None` if it is hidden.
    details: Vec<Option<OnceLock<DeviceDetails>>>,
    cpu: OnceLock<cpu::Cpu>,
}

impl Topology {
    pub fn new(machine: &Machine, visible: Vec<usize>) -> Self {
        let devices = 0..machine.devices().len();
        let details = devices.map(|device| visible.contains(&device).then(OnceLock::new)).collect();
        Self { visible, details, cpu: OnceLock::new() }
    }

    #[inline]
    pub fn gpus(&self) -> impl Iterator<Item = usize> + Clone {
        self.visible.iter().copied()
    }

    /// The GPU that holds the host memory which is no particular one's.
    #[inline]
    pub fn home(&self) -> usize {
        self.gpus().next().unwrap_or(0)
    }

    pub fn agents(&self) -> impl Iterator<Item = Agent> {
        [Agent::Cpu].into_iter().chain(self.gpus().map(Agent::Gpu))
    }

    /// The agent with this [number](Agent::number), unless it is hidden.
    #[inline]
    pub fn numbered(&self, number: u32) -> Option<Agent> {
        let Some(device) = (number as usize).checked_sub(1) else { return Some(Agent::Cpu) };
        self.details.get(device)?.as_ref().map(|_| Agent::Gpu(device))
    }

    fn cpu(&self) -> &cpu::Cpu {
        self.cpu.get_or_init(cpu::Cpu::read)
    }
}

impl Runtime {
    #[inline]
    pub fn agent(&self, handle: u64) -> Outcome<Agent> {
        let agent = Fixed::Agent.meaning(handle).and_then(|number| self.topology.numbered(number));
        agent.ok_or(Status::INVALID_AGENT)
    }

    /// The index of the GPU with this handle.
    #[inline]
    pub fn gpu(&self, handle: u64) -> Outcome<usize> {
        self.agent(handle)?.device().ok_or(Status::INVALID_AGENT)
    }

    /// The GPUs among the agents with these handles.
    pub fn gpus_among(&self, handles: &[u64]) -> Outcome<Vec<usize>> {
        handles.iter().filter_map(|it| self.agent(*it).map(Agent::device).transpose()).collect()
    }

    #[inline]
    pub fn info(&self, device: usize) -> &DeviceInfo {
        &self.machine().devices()[device]
    }

    pub fn details(&self, agent: Agent) -> Outcome<DeviceDetails> {
        let Agent::Gpu(device) = agent else { return Ok(self.topology.cpu().details) };
        let known = self.topology.details[device].as_ref().ok_or(Status::INVALID_AGENT)?;
        match known.get() {
            Some(details) => Ok(*details),
            None => {
                Ok(self.machine().device_details(device).map(|it| *known.get_or_init(|| it))?)
            }
        }
    }
}

/// A GPU's name in `ROCR_VISIBLE_DEVICES`.
pub fn uuid(details: &DeviceDetails) -> String {
    match details.unique_id {
        0 => "GPU-XX".to_owned(),
        id => format!("GPU-{id:016x}"),
    }
}

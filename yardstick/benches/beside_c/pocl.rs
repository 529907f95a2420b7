//! Jobs through PoCL, which compiles OpenCL C for the CPU.

use std::{env, ptr};

use anyhow::{Context as _, Result, anyhow};
use aqueduct_yardstick::{Job, Runner, tools, workloads};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// The benchmarks' kernels, on a PoCL device with one thread.
pub struct Pocl {
    context: Context,
    program: Program,
}

impl Pocl {
    /// # Safety
    /// This sets environment variables, so the process must have no other thread.
    pub unsafe fn start() -> Result<Self> {
        let home = tools::install(&["conda", "pocl", "pocl-cpu=7.1"])?;
        // SAFETY: the caller's promise.
        unsafe {
            env::set_var("OPENCL_DYLIB_PATH", home.join("lib/libOpenCL.so.1"));
            env::set_var("OCL_ICD_VENDORS", home.join("etc/OpenCL/vendors"));
            env::set_var("POCL_CACHE_DIR", home.join("cache"));
            env::set_var("POCL_CPU_MAX_CU_COUNT", "1");
        }
        let device = *get_all_devices(CL_DEVICE_TYPE_CPU)?.first().context("PoCL has no device")?;
        let context = Context::from_device(&Device::new(device))?;
        let source = workloads::source();
        let program = Program::create_and_build_from_source(&context, &source, "-cl-std=CL1.2");
        Ok(Self { program: program.map_err(|log| anyhow!(log))?, context })
    }

    pub fn prepare(&self, job: &Job) -> Result<PoclRunner> {
        let zeros = vec![0; job.output_words];
        let [a, b, out] = [&job.inputs[0], &job.inputs[1], &zeros].map(|words| {
            let start = words.as_ptr().cast_mut().cast();
            // SAFETY: the words are only read, during the call.
            unsafe { Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, words.len(), start) }
        });
        let kernel = Kernel::create(&self.program, &job.kernel)?;
        let buffers = [a?, b?, out?];
        let mut call = ExecuteKernel::new(&kernel);
        // SAFETY: these are the parameters of every job's kernel.
        unsafe { buffers.iter().fold(&mut call, |call, each| call.set_arg(each)).set_arg(&job.n) };
        Ok(PoclRunner {
            queue: CommandQueue::create_default(&self.context, 0)?,
            kernel,
            buffers,
            sizes: [job.grid, job.workgroup].map(|size| size.map(|side| side as usize)),
            output_words: job.output_words,
        })
    }
}

pub struct PoclRunner {
    queue: CommandQueue,
    kernel: Kernel,
    buffers: [Buffer<u32>; 3],
    /// Of the grid and of a workgroup.
    sizes: [[usize; 2]; 2],
    output_words: usize,
}

impl Runner for PoclRunner {
    fn run(&mut self) -> Result<()> {
        let (kernel, [grid, group]) =
            (self.kernel.get(), self.sizes.each_ref().map(|s| s.as_ptr()));
        // SAFETY: both sizes have two dimensions, and the kernel stays within its buffers.
        unsafe { self.queue.enqueue_nd_range_kernel(kernel, 2, ptr::null(), grid, group, &[]) }?;
        Ok(self.queue.finish()?)
    }

    fn output(&self) -> Result<Vec<u32>> {
        let mut words = vec![0; self.output_words];
        // SAFETY: the read is over when the call returns.
        unsafe {
            self.queue.enqueue_read_buffer(&self.buffers[2], CL_BLOCKING, 0, &mut words, &[])
        }?;
        Ok(words)
    }
}

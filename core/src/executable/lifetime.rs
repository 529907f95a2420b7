//! Running an executable's constructors and destructors.

use super::{Executable, Loaded, Parts};
use crate::context::Lock;
use crate::loader::KernelRole;
use crate::sync::{AtomicBool, Ordering::Relaxed};
use crate::{Grid, Result, heap};

impl Executable {
    /// Runs each kernel that has `role` on one work-item, as LLVM expects, and waits for them.
    /// Such a kernel walks its code object's array of functions in order.
    ///
    /// # Safety
    /// As for [`Queue::launch`](crate::Queue::launch).
    pub(super) unsafe fn run_all(&self, role: KernelRole) -> Result<()> {
        let mut kernels =
            heap::collect(self.kernels().filter(|it| it.info().role == role).map(Ok))?;
        if kernels.is_empty() {
            return Ok(());
        }
        if role == KernelRole::Destructor {
            kernels.reverse();
            self.0.parts.0.iter().try_for_each(|part| part.image.handle.wait_idle())?;
        }
        let queue = self.0.device.queue()?;
        for kernel in &kernels {
            // SAFETY: the caller vouches for the code.
            unsafe { queue.launch(kernel, Grid::new([1], [1]), ()) }?;
        }
        queue.synchronize()
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.must_destruct.load(Relaxed) && !self.device.context().state().space.is_forked() {
            let last_rites = Self {
                device: self.device.clone(),
                parts: Parts(core::mem::take(&mut self.parts.0)),
                memory: core::mem::take(&mut self.memory),
                code_id: self.code_id,
                variables: Lock::default(),
                must_destruct: AtomicBool::new(false),
            };
            // SAFETY: whoever let the constructors run vouched for the destructors too.
            let run = |loaded| unsafe { Executable(loaded).run_all(KernelRole::Destructor) };
            // A fault stays with the context, so its next call reports it.
            let _nobody_to_tell = heap::shared(last_rites).and_then(run);
        }
        // The parts must hold the last handles when they leave the context's list.
        self.memory.clear();
    }
}

//! Putting an executable together.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::Cell;

use super::exports::{Export, Exports};
use super::placed::Origin;
use super::{Executable, Loaded, LoadedObject, Part, Parts};
use crate::context::Lock;
use crate::heap::{self, TryVec};
use crate::loader::{Binding, Found, KernelRole, Selection, Target, refusal, unpack};
use crate::memory::Handle;
use crate::sync::{AtomicBool, Ordering::Relaxed};
use crate::{Device, Element, Result, Trust, View, ViewMut};

/// An executable that is still open to more code and definitions, in any order. A call that fails
/// leaves it as it was.
pub struct ExecutableBuilder {
    device: Device,
    parts: Parts,
    /// For each part, the index of the first part of the same file.
    sources: Vec<usize>,
    definitions: Vec<Definition>,
}

struct Definition {
    name: String,
    address: u64,
    memory: Option<Handle>,
}

impl Device {
    /// Starts an executable of several files, or one that needs the host to define variables.
    pub fn executable(&self) -> ExecutableBuilder {
        let (device, parts) = (self.clone(), Parts(Vec::new()));
        ExecutableBuilder { device, parts, sources: Vec::new(), definitions: Vec::new() }
    }
}

impl ExecutableBuilder {
    /// Adds the code that `file` has for the device, and gives it its addresses.
    pub fn add(&mut self, file: &[u8]) -> Result<&mut Self> {
        self.add_parts(file, None)
    }

    /// Like [`add`](Self::add), for bytes that start `offset` into the file at `path`, so that a
    /// code object's [URI](LoadedObject::uri) can name that file.
    pub fn add_from(&mut self, file: &[u8], path: &[u8], offset: u64) -> Result<&mut Self> {
        self.add_parts(file, Some((path, offset)))
    }

    /// Makes `memory` the variable `name`, which the code declares `extern`. The executable keeps
    /// the buffer alive, and its kernels count as work that uses it.
    pub fn define<'a, T: Element>(
        &mut self,
        name: &str,
        memory: impl Into<View<'a, T>>,
    ) -> Result<&mut Self> {
        let view = memory.into();
        view.handle.check_context(self.device.context().state())?;
        view.handle.allocation().map_on(self.device.index())?;
        self.add_definition(name, view.address(), Some(view.handle.clone()))
    }

    /// Like [`define`](Self::define), for memory that the caller looks after.
    pub fn define_address(&mut self, name: &str, address: u64) -> Result<&mut Self> {
        self.add_definition(name, address, None)
    }

    /// The code objects so far.
    pub fn code_objects(&self) -> impl Iterator<Item = &LoadedObject> + Clone {
        self.parts.0.iter().map(|part| &part.placed)
    }

    /// Resolves every symbol and fills the memory.
    ///
    /// In an [untrusted](Trust::Untrusted) context it also runs the code's constructors. In a
    /// trusted one starting machine code is unsafe, so it refuses code that has constructors or
    /// destructors: use [`finish_and_construct`](Self::finish_and_construct).
    pub fn finish(self) -> Result<Executable> {
        if !self.runs_by_itself() {
            return self.finish_unconstructed();
        }
        if self.device.context().state().code.options.trust == Trust::Trusted {
            return Err(refusal!(
                Unsupported,
                "the code has constructors or destructors, and running them is unsafe in a \
                 trusted context; load it with ExecutableBuilder::finish_and_construct"
            ));
        }
        // SAFETY: in an untrusted context machine code can harm only that context's data.
        unsafe { self.finish_and_construct() }
    }

    /// Like [`finish`](Self::finish), and runs the constructors of each code object in turn. The
    /// destructors run in the opposite order when the executable is dropped.
    ///
    /// # Safety
    /// As for [`Queue::launch`](crate::Queue::launch), for the constructors and the destructors.
    pub unsafe fn finish_and_construct(self) -> Result<Executable> {
        let must_destruct = self.runs_by_itself();
        let executable = self.finish_unconstructed()?;
        // SAFETY: the caller vouches for the code.
        unsafe { executable.run_all(KernelRole::Constructor) }?;
        executable.0.must_destruct.store(must_destruct, Relaxed);
        Ok(executable)
    }

    /// Like [`finish`](Self::finish), but leaves constructors and destructors to the caller, as
    /// HSA does.
    pub fn finish_unconstructed(mut self) -> Result<Executable> {
        let exports = self.exports()?;
        let has_imports = heap::collect(self.parts.0.iter().map(|part| part.fill(&exports)))?;
        self.parts.0.iter_mut().zip(has_imports).for_each(|(part, has)| part.has_imports = has);

        let own = self.parts.0.iter().map(|part| part.image.handle.clone());
        let defined = self.definitions.into_iter().filter_map(|definition| definition.memory);
        let executable = Executable(heap::shared(Loaded {
            memory: heap::collect(own.chain(defined).map(Ok))?,
            code_id: self.device.context().state().new_id(),
            device: self.device,
            parts: self.parts,
            variables: Lock::default(),
            must_destruct: AtomicBool::new(false),
        })?);
        if let Some(observer) = executable.device().context().machine().load_observer().get() {
            observer.loaded(&executable)?;
        }
        Ok(executable)
    }

    fn runs_by_itself(&self) -> bool {
        let mut kernels = self.code_objects().flat_map(|placed| placed.object().kernels());
        kernels.any(|kernel| kernel.role != KernelRole::Normal)
    }

    fn add_parts(&mut self, file: &[u8], origin: Option<(&[u8], u64)>) -> Result<&mut Self> {
        let state = self.device.context().state();
        state.check()?;
        let selection = Selection {
            device: Some(Target::of(self.device.info())),
            expanded_bytes: state.code.room_to_expand(&state.space),
        };
        let mut new = Parts(Vec::new());
        unpack(file, selection, &mut |Found { bytes, offset, .. }| {
            state.code.check_room(&state.space, bytes.len())?;
            let bytes = match bytes {
                Cow::Borrowed(bytes) => heap::copied(bytes)?,
                Cow::Owned(bytes) => bytes,
            };
            let origin = origin.zip(offset).map(|((path, start), offset)| {
                heap::copied(path)
                    .map(|path| Origin { path, offset: start.wrapping_add(offset as u64) })
            });
            let (placed, image) = LoadedObject::place(&self.device, bytes, origin.transpose()?)?;
            new.0.try_push(Part { placed: placed.clone(), image, has_imports: false })?;
            state.code.add(&state.space, &placed)
        })?;

        let first = self.parts.0.len();
        self.parts.0.try_reserve(new.0.len())?;
        self.sources.try_resize(first + new.0.len(), first)?;
        new.0.drain(..).try_for_each(|part| self.parts.0.try_push(part))?;
        Ok(self)
    }

    fn add_definition(
        &mut self,
        name: &str,
        address: u64,
        memory: Option<Handle>,
    ) -> Result<&mut Self> {
        let name = String::from_utf8(heap::copied(name.as_bytes())?).unwrap_or_default();
        self.definitions.try_push(Definition { name, address, memory })?;
        Ok(self)
    }

    fn exports(&self) -> Result<Exports<'_>> {
        let mut exports = Exports::new();
        if self.parts.0.len() == 1 && self.definitions.is_empty() {
            return Ok(exports);
        }
        for (source, Definition { name, address, .. }) in
            (self.parts.0.len()..).zip(&self.definitions)
        {
            exports.add(name, Export { address: *address, binding: Binding::Global, source })?;
        }
        for (placed, &source) in self.code_objects().zip(&self.sources) {
            for export in placed.object().exports(placed.load_offset()) {
                let (name, address, binding) = export?;
                exports.add(name, Export { address, binding, source })?;
            }
        }
        for name in self.code_objects().flat_map(|placed| placed.object().imports()) {
            exports.check_import(name?)?;
        }
        Ok(exports)
    }
}

impl Part {
    /// Writes the relocated image, and says whether it refers to anything in `exports`.
    fn fill(&self, exports: &Exports) -> Result<bool> {
        let (object, base) = (self.placed.object(), self.placed.range().start);
        let has_imports = Cell::new(false);
        let resolve = |name: &str| exports.address_of(name).inspect(|_| has_imports.set(true));
        let (handle, start) = (&self.image.handle, (base - self.image.address()) as usize);
        let memory = handle.allocation();
        handle.context().state().clear(memory)?;
        if memory.extent.host.is_some() {
            object.write_image(base, &resolve, &mut |offset, bytes| {
                memory.mapped().write(start + offset as usize, bytes);
                Ok(())
            })?;
            memory.flush();
        } else {
            // One transfer, which ends before the zeroed variables.
            let mut staged = Vec::new();
            object.write_image(base, &resolve, &mut |offset, bytes| {
                let range = offset as usize..offset as usize + bytes.len();
                staged.try_resize(range.end.max(staged.len()), 0)?;
                staged[range].copy_from_slice(bytes);
                Ok(())
            })?;
            ViewMut(self.image.view(start..start + staged.len())?).write(&staged)?;
        }
        Ok(has_imports.get())
    }
}

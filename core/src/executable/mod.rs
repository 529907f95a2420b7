//! Code objects, placed in a context.

mod builder;
mod exports;
mod kernel;
mod lifetime;
mod observer;
mod placed;
mod registry;
mod variable;

use alloc::vec::Vec;
use core::fmt;

pub use builder::ExecutableBuilder;
pub use kernel::Kernel;
pub use observer::LoadObserver;
pub use placed::LoadedObject;
pub(crate) use registry::LoadedCode;
pub use variable::Variable;

use crate::context::Lock;
use crate::heap::Shared;
use crate::loader::{self, Binding, CodeObject, NearNames, refusal};
use crate::memory::Handle;
use crate::sync::AtomicBool;
use crate::{Buffer, Device, Error, Result};

/// Code on a device: one or more code objects, relocated and ready to run.
///
/// Clones, [`Kernel`]s and [`Variable`]s all keep it loaded. Dropping the last of them never
/// waits, unless the code has destructors: those run then, after all queued work that uses it.
#[derive(Clone)]
pub struct Executable(Shared<Loaded>);

struct Loaded {
    device: Device,
    parts: Parts,
    /// The memory of every part in order, then that of the host's definitions.
    memory: Vec<Handle>,
    /// An [id](crate::context::State::new_id) that was taken after the code was in memory.
    code_id: u64,
    /// Keeps the host's accesses to variables apart.
    variables: Lock<()>,
    must_destruct: AtomicBool,
}

/// One code object with its memory.
struct Part {
    placed: LoadedObject,
    image: Buffer<u8>,
    /// Whether it refers to another part or to a definition of the host.
    has_imports: bool,
}

/// Parts that are on the context's list of code, until this is dropped.
struct Parts(Vec<Part>);

/// Where a kernel or variable is: the index of its part, and its position in that.
type Position = (usize, usize);

impl Device {
    /// Loads a file of GPU code in any form that [`loader::unpack`] reads, taking from each bundle
    /// the entry that suits this device. For more choices, see [`executable`](Self::executable).
    pub fn load(&self, file: &[u8]) -> Result<Executable> {
        let mut builder = self.executable();
        builder.add(file)?;
        builder.finish()
    }
}

impl Executable {
    /// The device that it was loaded for.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its code objects, in the order in which they were added.
    pub fn code_objects(&self) -> impl Iterator<Item = &LoadedObject> + Clone {
        self.0.parts.0.iter().map(|part| &part.placed)
    }

    /// The kernel with this name or descriptor symbol. The error for a name that does not exist
    /// lists the nearest ones.
    #[inline]
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let found = self.find(name, |object| {
            let at = object.kernel_position(name)?;
            Some((at, object.kernels()[at].binding, object.kernels()[at].is_ambiguous))
        });
        let position = found?.ok_or_else(|| loader::no_kernel(name, self.objects()))?;
        Ok(Kernel::new(self, position))
    }

    /// Every kernel, constructors and destructors included.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        self.positions(|object| object.kernels().len()).map(|at| Kernel::new(self, at))
    }

    /// The variable with this name. The error for a name that does not exist lists the nearest.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let found = self.find(name, |object| {
            let at = object.variable_position(name)?;
            Some((at, object.variables()[at].binding, object.variables()[at].is_ambiguous))
        });
        Ok(Variable::new(self, found?.ok_or_else(|| self.no_variable(name))?))
    }

    /// Every variable that the code defines.
    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        self.positions(|object| object.variables().len()).map(|at| Variable::new(self, at))
    }

    #[cold]
    fn no_variable(&self, name: &str) -> Error {
        let names = self.objects().flat_map(CodeObject::variables).map(|it| it.name);
        match NearNames::new(name, names) {
            near if near.is_empty() => refusal!(NotFound, "no variable `{name}`; there are none"),
            near => refusal!(NotFound, "no variable `{name}`; {near}"),
        }
    }

    fn objects(&self) -> impl Iterator<Item = &CodeObject<'_>> + Clone {
        self.code_objects().map(LoadedObject::object)
    }

    fn positions(&self, count: fn(&CodeObject) -> usize) -> impl Iterator<Item = Position> {
        let parts = self.objects().enumerate();
        parts.flat_map(move |(part, object)| (0..count(object)).map(move |at| (part, at)))
    }

    /// The strongest definition of `name`. Of weak ones the first counts, as in a linker.
    /// `look_up` gives an object's position and binding for it, and whether it is ambiguous there.
    #[inline]
    fn find(
        &self,
        name: &str,
        look_up: impl Fn(&CodeObject) -> Option<(usize, Binding, bool)>,
    ) -> Result<Option<Position>> {
        let (mut best, mut is_ambiguous) = (None::<(Position, Binding)>, false);
        for (part, object) in self.objects().enumerate() {
            let Some((at, binding, has_twin)) = look_up(object) else { continue };
            match best {
                Some((_, known)) if known > binding => {}
                Some((_, known)) if known == binding => is_ambiguous = binding != Binding::Weak,
                _ => (best, is_ambiguous) = (Some(((part, at), binding)), has_twin),
            }
        }
        if is_ambiguous { Err(ambiguous(name)) } else { Ok(best.map(|(position, _)| position)) }
    }
}

#[cold]
fn ambiguous(name: &str) -> Error {
    refusal!(
        Duplicate,
        "several source files each have their own `{name}`; rename one, or load the one that you \
         mean by itself"
    )
}

impl Drop for Parts {
    fn drop(&mut self) {
        for Part { placed, image, .. } in self.0.drain(..) {
            let context = image.handle.context().clone();
            drop(image);
            context.state().code.remove(&context.state().space, &placed);
        }
    }
}

/// Lists each code object with its place in memory and its contents.
impl fmt::Display for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.code_objects().try_for_each(|placed| {
            let (object, range, offset) = (placed.object(), placed.range(), placed.load_offset());
            let (target, device) = (object.target(), placed.device());
            writeln!(f, "{target} on GPU {device} at {range:#x?}, load offset {offset:#x}")?;
            object.fmt(f)
        })
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.code_objects()).finish()
    }
}

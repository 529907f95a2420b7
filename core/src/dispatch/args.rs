//! Kernel arguments, as callers give them.

use zerocopy::IntoBytes;

use crate::loader::{ArgInfo, ArgKind, KernelInfo};
use crate::memory::Handle;
use crate::{Buffer, Element, Error, Result, View, ViewMut};

/// One explicit argument. Callers that know the types at compile time pass a tuple instead.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// The little-endian bytes of an integer. Eight zeros are also a null pointer, and an OpenCL
    /// `local` pointer is its four-byte offset in LDS.
    Integer(&'a [u8]),
    /// The little-endian bytes of a floating-point number.
    Float(&'a [u8]),
    /// The bytes of any other value, such as a struct or a vector.
    Bytes(&'a [u8]),
    /// A pointer to the start of this range. No other way to pass an address is accepted.
    Buffer(View<'a, u8>),
}

impl<'a> Arg<'a> {
    /// A null pointer.
    pub const NULL: Self = Self::Integer(&[0; 8]);

    #[inline]
    pub(crate) fn handle(&self) -> Option<&'a Handle> {
        if let Self::Buffer(view) = self { Some(view.handle) } else { None }
    }

    /// Calls `visit` on what the kernel receives.
    #[inline]
    pub(crate) fn with_bytes<R>(&self, visit: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Self::Integer(bytes) | Self::Float(bytes) | Self::Bytes(bytes) => visit(bytes),
            Self::Buffer(view) => visit(&view.address().to_le_bytes()),
        }
    }

    /// What `parameter` takes, if not this, in a workgroup with `lds_bytes`.
    #[inline]
    fn flaw(&self, parameter: &ArgInfo, lds_bytes: u32) -> Option<&'static str> {
        let fits = self.with_bytes(<[u8]>::len) == parameter.size as usize;
        match (parameter.kind, self) {
            (ArgKind::GlobalBuffer, Self::Buffer(_)) if fits => None,
            (
                ArgKind::GlobalBuffer,
                Self::Integer([0, 0, 0, 0, 0, 0, 0, 0]) | Self::Bytes([0, 0, 0, 0, 0, 0, 0, 0]),
            ) if fits => None,
            (ArgKind::GlobalBuffer, _) => Some("a buffer, or eight zero bytes for a null pointer"),
            (
                ArgKind::DynamicSharedPointer,
                Self::Integer([a, b, c, d]) | Self::Bytes([a, b, c, d]),
            ) if fits => {
                let offset = u32::from_le_bytes([*a, *b, *c, *d]);
                let aligned = offset.is_multiple_of(parameter.pointee_align.unwrap_or(1));
                (offset > lds_bytes || !aligned)
                    .then_some("an aligned offset within the workgroup's LDS")
            }
            (ArgKind::DynamicSharedPointer, _) => Some("its four-byte offset in LDS"),
            (ArgKind::ByValue, Self::Buffer(_)) => Some("a value"),
            (ArgKind::ByValue, _) if !fits => Some("a value of that size"),
            (ArgKind::ByValue, Self::Integer(_)) if is_float(parameter) == Some(true) => {
                Some("a floating-point number")
            }
            (ArgKind::ByValue, Self::Float(_)) if is_float(parameter) == Some(false) => {
                Some("an integer")
            }
            (ArgKind::ByValue, _) => None,
            _ => Some("an OpenCL object, which is not supported"),
        }
    }

    fn describe(&self) -> impl core::fmt::Display {
        core::fmt::from_fn(move |f| match self {
            Self::Integer(bytes) => write!(f, "an integer of {} bytes", bytes.len()),
            Self::Float(bytes) => write!(f, "a floating-point number of {} bytes", bytes.len()),
            Self::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
            Self::Buffer(_) => f.write_str("a buffer"),
        })
    }
}

/// Only OpenCL's compiler names the types of arguments, and only its scalars are told apart.
#[inline]
fn is_float(parameter: &ArgInfo) -> Option<bool> {
    match parameter.type_name? {
        "half" | "float" | "double" => Some(true),
        "char" | "uchar" | "short" | "ushort" | "int" | "uint" | "long" | "ulong" => Some(false),
        _ => None,
    }
}

/// Checks `arg` as the explicit argument `index` of `kernel`, and returns its offset.
#[inline]
pub(crate) fn check_argument(
    kernel: &KernelInfo,
    index: usize,
    arg: &Arg,
    lds_bytes: u32,
) -> Result<usize> {
    let Some(parameter) = kernel.explicit_args().get(index) else {
        return Err(wrong_count(kernel, index.saturating_add(1)));
    };
    match arg.flaw(parameter, lds_bytes) {
        None => Ok(parameter.offset as usize),
        Some(wanted) => Err(wrong_argument(kernel, index, wanted, arg, lds_bytes)),
    }
}

#[cold]
fn wrong_argument(
    kernel: &KernelInfo,
    index: usize,
    wanted: &str,
    arg: &Arg,
    lds_bytes: u32,
) -> Error {
    let (name, parameter) = (kernel.name, &kernel.explicit_args()[index]);
    let detail = core::fmt::from_fn(|f| match (parameter.kind, arg) {
        (ArgKind::DynamicSharedPointer, Arg::Integer([_, _, _, _]) | Arg::Bytes([_, _, _, _])) => {
            write!(f, ": a multiple of {} up to {lds_bytes}", parameter.pointee_align.unwrap_or(1))
        }
        _ => write!(f, ", but was given {}", arg.describe()),
    });
    Error::invalid(format_args!(
        "argument {} of kernel `{name}` ({}) takes {wanted}{detail}",
        index + 1,
        declaration(parameter),
    ))
}

#[cold]
pub(super) fn wrong_count(kernel: &KernelInfo, given: usize) -> Error {
    let parameters = kernel.explicit_args();
    let list = core::fmt::from_fn(|f| {
        let separators = core::iter::once(": ").chain(core::iter::repeat("; "));
        separators
            .zip(parameters)
            .try_for_each(|(lead, each)| write!(f, "{lead}{}", declaration(each)))
    });
    let (name, count) = (kernel.name, parameters.len());
    Error::invalid(format_args!("kernel `{name}` takes {count} arguments, not {given}{list}"))
}

fn declaration(parameter: &ArgInfo) -> impl core::fmt::Display {
    core::fmt::from_fn(move |f| {
        f.write_str(parameter.type_name.unwrap_or(parameter.kind.name()))?;
        parameter.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        write!(f, ", {} bytes", parameter.size)
    })
}

/// Something that can be one argument of a kernel.
pub trait AsArg {
    /// The argument.
    fn as_arg(&self) -> Arg<'_>;
}

/// Passes any plain struct or array by value.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

macro_rules! as_arg {
    ($(<$($generic:ident),*> $type:ty, |$this:ident| $arg:expr;)*) => {$(
        impl<$($generic: Element),*> AsArg for $type {
            #[inline]
            fn as_arg(&self) -> Arg<'_> {
                let $this = self;
                $arg
            }
        }
    )*};
    ($variant:ident: $($type:ty),*) => {
        as_arg! { $(<> $type, |number| Arg::$variant(number.as_bytes());)* }
    };
}

as_arg!(Integer: i8, i16, i32, i64, u8, u16, u32, u64, bool);
as_arg!(Float: half::f16, f32, f64);
as_arg! {
    <> Arg<'_>, |arg| *arg;
    <T> ByValue<T>, |value| Arg::Bytes(value.0.as_bytes());
    <T> &Buffer<T>, |buffer| Arg::Buffer(buffer.as_view().bytes());
    <T> &mut Buffer<T>, |buffer| Arg::Buffer(buffer.as_view().bytes());
    <T> View<'_, T>, |view| Arg::Buffer(view.bytes());
    <T> ViewMut<'_, T>, |view| Arg::Buffer(view.as_view().bytes());
}

/// All the explicit arguments of a kernel: a tuple of up to 16 [`AsArg`]s, or a slice of [`Arg`]s.
pub trait Args {
    /// Calls `visit` on the arguments, in order.
    fn with<R>(&self, visit: impl FnOnce(&[Arg]) -> R) -> R;
}

impl Args for &[Arg<'_>] {
    #[inline]
    fn with<R>(&self, visit: impl FnOnce(&[Arg]) -> R) -> R {
        visit(self)
    }
}

macro_rules! tuples {
    ($($name:ident)*) => {
        impl<$($name: AsArg),*> Args for ($($name,)*) {
            #[inline]
            #[allow(non_snake_case, reason = "the type parameters name the elements too")]
            fn with<R>(&self, visit: impl FnOnce(&[Arg]) -> R) -> R {
                let ($($name,)*) = self;
                visit(&[$($name.as_arg()),*])
            }
        }
        tuples!(@shorter $($name)*);
    };
    (@shorter) => {};
    (@shorter $first:ident $($rest:ident)*) => { tuples!($($rest)*); };
}

tuples!(A B C D E F G H I J K L M N O P);

//! Rust values as kernel arguments.

use crate::{Argument, Buffer};

/// A value that can be passed to a kernel.
pub trait ToArgument<'a> {
    /// The value as the host takes it.
    fn to_argument(self) -> Argument<'a>;
}

impl<'a> ToArgument<'a> for Argument<'a> {
    fn to_argument(self) -> Self {
        self
    }
}

impl<'a, T> ToArgument<'a> for &'a Buffer<T> {
    fn to_argument(self) -> Argument<'a> {
        Argument::Buffer(self.raw())
    }
}

macro_rules! numbers {
    ($($type:ty => $wrap:expr,)*) => {$(
        impl<'a> ToArgument<'a> for $type {
            fn to_argument(self) -> Argument<'a> {
                $wrap(self)
            }
        }
    )*};
}

numbers! {
    i8 => Argument::value,
    u8 => Argument::value,
    i16 => Argument::value,
    u16 => Argument::value,
    i32 => Argument::I32,
    u32 => Argument::U32,
    i64 => Argument::I64,
    u64 => Argument::U64,
    f32 => Argument::F32,
    f64 => Argument::F64,
}

impl Argument<'_> {
    /// Any plain value, such as a vector or a struct.
    pub fn value(value: impl bytemuck::NoUninit) -> Self {
        Self::Bytes(bytemuck::bytes_of(&value).to_vec())
    }
}

/// The arguments of a launch: a tuple of up to 16 values, or a `Vec` of [`Argument`]s.
pub trait Arguments<'a> {
    /// The arguments as the host takes them.
    fn to_list(self) -> impl AsRef<[Argument<'a>]> + Into<Vec<Argument<'a>>>;
}

impl<'a> Arguments<'a> for Vec<Argument<'a>> {
    fn to_list(self) -> impl AsRef<[Argument<'a>]> + Into<Vec<Argument<'a>>> {
        self
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<'a, $($name: ToArgument<'a>),*> Arguments<'a> for ($($name,)*) {
            #[allow(non_snake_case)]
            fn to_list(self) -> impl AsRef<[Argument<'a>]> + Into<Vec<Argument<'a>>> {
                let ($($name,)*) = self;
                [$($name.to_argument()),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

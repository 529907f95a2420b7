//! The pointers that C passes in.
//!
//! Rust cannot make one of these types: each arrives as a parameter, and the C caller vouches that
//! it is null or points to what the function's documentation asks for. The methods rely on that,
//! so a function must give them the count or the type that belongs to the parameter.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::{Outcome, Status};

/// Where to put a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Turns a null pointer into an error.
pub trait Required<T> {
    fn required(self) -> Outcome<T>;
}

impl<T> Required<T> for Option<T> {
    #[inline]
    fn required(self) -> Outcome<T> {
        self.ok_or(Status::INVALID_ARGUMENT)
    }
}

/// A pointer that we only hand back.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Opaque(pub usize);

/// An array whose length is another parameter.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<'a, T>(*mut T, PhantomData<&'a T>);

impl<'a, T: Copy> Array<'a, T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn slice(self, len: impl TryInto<usize>) -> Outcome<&'a [T]> {
        match len.try_into().ok().filter(|len| *len <= isize::MAX as usize / size_of::<T>()) {
            Some(0) => Ok(&[]),
            // SAFETY: see the module.
            Some(len) if !self.is_null() => Ok(unsafe { std::slice::from_raw_parts(self.0, len) }),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    /// Sets one element, unless there is no array.
    pub fn set(self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.add(index).write(value) };
        }
    }
}

/// A string that ends with a zero.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Name<'a>(*const c_char, PhantomData<&'a str>);

impl<'a> Name<'a> {
    /// The text. Nothing has a name that is not UTF-8, so that is the error `unknown`.
    #[inline]
    pub fn text(self, unknown: Status) -> Outcome<&'a str> {
        // SAFETY: see the module.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.required()?.to_str().map_err(|_| unknown)
    }
}

/// Where to put the value of an attribute, whose type depends on the attribute.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Answer<'a>(*mut c_void, PhantomData<&'a mut ()>);

impl Answer<'_> {
    #[inline]
    pub fn required(self) -> Outcome<Self> {
        (!self.0.is_null()).then_some(self).required()
    }

    #[inline]
    pub fn put<T: Copy>(self, value: T) -> Outcome {
        self.put_start(value, size_of::<T>())
    }

    /// Puts no more than the first `bytes` of `value`, for a caller with an older, shorter type.
    #[inline]
    pub fn put_start<T: Copy>(self, value: T, bytes: usize) -> Outcome {
        let place = self.required()?.0;
        // SAFETY: see the module.
        unsafe {
            match bytes < size_of::<T>() {
                true => place.copy_from_nonoverlapping((&raw const value).cast(), bytes),
                false => place.cast::<T>().write_unaligned(value),
            }
        }
        Ok(())
    }

    /// What the caller has put at the start.
    #[inline]
    pub fn first_word(self) -> Outcome<u32> {
        // SAFETY: see the module.
        Ok(unsafe { self.required()?.0.cast::<u32>().read_unaligned() })
    }

    /// Puts bytes whose number the caller has asked for.
    pub fn put_bytes(self, bytes: &[u8]) -> Outcome {
        // SAFETY: see the module.
        unsafe { self.required()?.0.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
        Ok(())
    }

    /// Puts `text` and a zero.
    pub fn put_string(self, text: &str) -> Outcome {
        self.put_bytes(format!("{text}\0").as_bytes())
    }

    /// Puts a `char[64]`.
    pub fn put_name(self, text: &str) -> Outcome {
        let (mut name, text) = ([0u8; 64], &text[..text.floor_char_boundary(63)]);
        name[..text.len()].copy_from_slice(text.as_bytes());
        self.put(name)
    }
}

/// Gives `callback` each item, until it returns anything but success.
pub fn visit<T>(items: impl IntoIterator<Item = T>, callback: impl Fn(T) -> Status) -> Outcome {
    items.into_iter().try_for_each(|item| callback(item).outcome())
}

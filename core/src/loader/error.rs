//! Why code did not load.

/// The kinds of [`Error::Load`](crate::Error::Load).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadFailure {
    /// The bytes are not a code object, or are a damaged one.
    Malformed,
    /// The file is of a version or form that is not supported, or that this build leaves out.
    Unsupported,
    /// The file is past one of the loader's [limits](super::limits).
    TooLarge,
    /// The code was built for another device.
    WrongTarget,
    /// The code refers to a symbol that nothing defines.
    Undefined,
    /// A symbol has two definitions.
    Duplicate,
    /// No kernel or variable has the name that was asked for.
    NotFound,
}

impl LoadFailure {
    /// An error of this kind.
    #[cold]
    #[inline(never)]
    pub(crate) fn error(self, message: core::fmt::Arguments<'_>) -> crate::Error {
        crate::Error::Load { kind: self, message: crate::Text::new(message) }
    }
}

/// An error with a [`LoadFailure`] and a formatted message.
macro_rules! refusal {
    ($kind:ident, $($message:tt)+) => {
        $crate::loader::LoadFailure::$kind.error(format_args!($($message)+))
    };
}
pub(crate) use refusal;

/// The error for a file in which `part` is missing, out of bounds or inconsistent.
#[cold]
pub(super) fn damaged(part: &str) -> crate::Error {
    refusal!(Malformed, "the file is truncated or damaged: cannot read {part}")
}

/// Turns a failed read into [`damaged`].
pub(super) trait Reading<T> {
    fn reading(self, part: &str) -> crate::Result<T>;
}

impl<T> Reading<T> for Option<T> {
    fn reading(self, part: &str) -> crate::Result<T> {
        self.ok_or_else(|| damaged(part))
    }
}

impl<T, E> Reading<T> for Result<T, E> {
    fn reading(self, part: &str) -> crate::Result<T> {
        self.ok().reading(part)
    }
}

//! Exporting functions as ROCR does.

/// Puts an exported symbol in ROCR's version, which its clients ask for. The linker's script cannot,
/// because the one that rustc writes has claimed the symbol first.
macro_rules! versioned {
    ($name:ident) => {
        std::arch::global_asm!(concat!(
            ".symver ",
            stringify!($name),
            ", ",
            stringify!($name),
            "@@@ROCR_1"
        ));
    };
}

/// Exports functions as they are written. A panic in one would abort, not unwind into C.
macro_rules! export_plain {
    ($($(#[$meta:meta])* fn $name:ident($($arg:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$meta])*
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) $(-> $result)? $body
        versioned!($name);
    )*};
}

/// Exports functions that need the runtime and return a status. C sees no first parameter.
macro_rules! export {
    ($($(#[$meta:meta])* fn $name:ident($rt:ident: &Runtime $(, $arg:ident: $type:ty)* $(,)?) -> Outcome $body:block)*) => {$(
        export_plain!($(#[$meta])* fn $name($($arg: $type),*) -> $crate::abi::Status {
            $crate::runtime::call(|$rt: &Runtime| -> Outcome { $body })
        });
    )*};
}

/// Exports one function under several names, as for the memory orders that it serves alike.
macro_rules! export_as {
    ([$($name:ident),* $(,)?] = fn $parameters:tt -> $result:ty $body:block) => {
        $(export_plain!(fn $name $parameters -> $result $body);)*
    };
    ([$($name:ident),* $(,)?] = fn $parameters:tt $body:block) => {
        $(export_plain!(fn $name $parameters $body);)*
    };
}

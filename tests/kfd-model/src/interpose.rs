//! The functions of libc that this library stands in front of.
//!
//! `open` and `ioctl` are variadic in C. On x86-64 and AArch64 Linux such arguments travel as named
//! ones do, so they are declared here with their longest list.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each call passes on what its caller gave")]

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{DIR, FILE, c_char, c_int, c_uint, c_ulong, c_void, mode_t, off_t};

use crate::files::{OpenFile, is_device_node};
use crate::model::Model;
use crate::pages::{MapRequest, PAGE};
use crate::sysfs::DRM_MAJOR;
use crate::{Result, refusal, sysfs};

thread_local! {
    static IS_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with its own calls going straight to libc, or returns `None` if this is such a call.
pub fn as_driver<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    if IS_DRIVER.replace(true) {
        return None;
    }
    let errno = unsafe { *libc::__errno_location() };
    let result = work();
    unsafe { *libc::__errno_location() = errno };
    IS_DRIVER.set(false);
    result
}

fn or_errno<T>(result: Result<T>, failure: T) -> T {
    result.unwrap_or_else(|refusal| {
        unsafe { *libc::__errno_location() = refusal.errno };
        failure
    })
}

/// Defines each function, with `$next` bound to a closure that calls libc's.
macro_rules! interpose {
    ($([$($name:ident),+] $parameters:tt -> $result:ty = |$next:ident| $body:expr;)*) => {
        $($(interpose!(@one $name $parameters -> $result = |$next| $body);)+)*
    };
    (@one $name:ident($($argument:ident: $type:ty),*) -> $result:ty = |$next:ident| $body:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
            let $next = |$($argument: $type),*| unsafe {
                if NEXT.load(Relaxed).is_null() {
                    let name = concat!(stringify!($name), "\0");
                    NEXT.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Relaxed);
                }
                let next: unsafe extern "C" fn($($type),*) -> $result =
                    std::mem::transmute(NEXT.load(Relaxed));
                next($($argument),*)
            };
            $body
        }
    };
}

type Name = *const c_char;

interpose! {
    [open, open64] (path: Name, flags: c_int, mode: mode_t) -> c_int =
        |next| open_with(path, flags, |path| next(path, flags, mode));
    [__open_2, __open64_2] (path: Name, flags: c_int) -> c_int =
        |next| open_with(path, flags, |path| next(path, flags));
    [openat, openat64] (folder: c_int, path: Name, flags: c_int, mode: mode_t) -> c_int =
        |next| open_with(path, flags, |path| next(folder, path, flags, mode));
    [fopen, fopen64] (path: Name, mode: Name) -> *mut FILE =
        |next| redirect(path, |path| next(path, mode));
    [opendir] (path: Name) -> *mut DIR = |next| redirect(path, next);
    [access] (path: Name, mode: c_int) -> c_int = |next| redirect(path, |path| next(path, mode));
    [stat, stat64, lstat, lstat64] (path: Name, out: *mut c_void) -> c_int =
        |next| redirect(path, |path| next(path, out));
    [fstatat, fstatat64] (folder: c_int, path: Name, out: *mut c_void, flags: c_int) -> c_int =
        |next| redirect(path, |path| next(folder, path, out, flags));
    [statx] (folder: c_int, path: Name, flags: c_int, mask: c_uint, out: *mut c_void) -> c_int =
        |next| redirect(path, |path| next(folder, path, flags, mask, out));
    [fstat, fstat64] (fd: c_int, out: *mut libc::stat) -> c_int = |next| {
        let result = next(fd, out);
        if result == 0 && let Some(minor) = render_minor(fd) {
            // libdrm tells GPUs apart by this.
            let out = unsafe { &mut *out };
            (out.st_mode, out.st_rdev) = (libc::S_IFCHR | 0o666, libc::makedev(DRM_MAJOR, minor));
        }
        result
    };
    // Libraries that were built before glibc 2.33 call these.
    [__xstat, __xstat64] (_version: c_int, path: Name, out: *mut libc::stat) -> c_int =
        |_next| unsafe { stat(path, out.cast()) };
    [__fxstat, __fxstat64] (_version: c_int, fd: c_int, out: *mut libc::stat) -> c_int =
        |_next| unsafe { fstat(fd, out) };

    [close] (fd: c_int) -> c_int = |next| {
        let closed = as_driver(|| {
            Some(Model::if_started()?.files.close(fd, || match next(fd) {
                0 => Ok(0),
                _ => Err(refusal(unsafe { *libc::__errno_location() }, "libc refused")),
            }))
        });
        closed.map_or_else(|| next(fd), |result| or_errno(result, -1))
    };
    [read] (fd: c_int, buffer: *mut c_void, bytes: usize) -> isize = |next| match is_forbidden(fd) {
        true => or_errno(Err(refusal(libc::EPERM, "the cgroup forbids this GPU")), -1),
        false => next(fd, buffer, bytes),
    };
    [ioctl] (fd: c_int, request: c_ulong, argument: u64) -> c_int = |next| {
        let result = serve(fd, |model, file| model.ioctl(&file, request as u32, argument));
        result.map_or_else(|| next(fd, request, argument), |result| or_errno(result.map(|()| 0), -1))
    };
    [mmap, mmap64] (
        address: *mut c_void, bytes: usize, protection: c_int, flags: c_int, fd: c_int, offset: off_t
    ) -> *mut c_void = |next| {
        let request = MapRequest {
            address, bytes: whole_pages(bytes), protection, flags, offset: offset as u64,
        };
        if flags & libc::MAP_ANONYMOUS == 0
            && let Some(result) = serve(fd, |model, file| unsafe { model.map(file, &request) })
        {
            return or_errno(result, libc::MAP_FAILED);
        }
        if flags & libc::MAP_FIXED != 0 {
            forget_mappings(address, bytes);
        }
        next(address, bytes, protection, flags, fd, offset)
    };
    [munmap] (address: *mut c_void, bytes: usize) -> c_int = |next| {
        forget_mappings(address, bytes);
        next(address, bytes)
    };
}

fn place_of(path: Name) -> Option<std::path::PathBuf> {
    (!path.is_null()).then(|| sysfs::place_of(unsafe { CStr::from_ptr(path) }))?
}

/// Calls `next` with the path's counterpart in the model's tree, or else with the path.
fn redirect<T>(path: Name, next: impl FnOnce(Name) -> T) -> T {
    let redirected = as_driver(|| {
        let place = place_of(path)?;
        CString::new(Model::get().tree.join(place).into_os_string().into_vec()).ok()
    });
    next(redirected.as_deref().map_or(path, CStr::as_ptr))
}

fn open_with(path: Name, flags: c_int, next: impl FnOnce(Name) -> c_int) -> c_int {
    match as_driver(|| place_of(path).and_then(|place| Model::get().open(&place, flags))) {
        Some(result) => or_errno(result, -1),
        None => redirect(path, next),
    }
}

/// Runs a call on one of the driver's nodes, or returns `None` if `fd` is none of them.
fn serve<T>(
    fd: c_int,
    call: impl FnOnce(&'static Model, std::sync::Arc<OpenFile>) -> Result<T>,
) -> Option<Result<T>> {
    as_driver(|| match Model::if_started().and_then(|model| Some((model, model.files.get(fd)?))) {
        Some((model, file)) => Some(call(model, file)),
        None => {
            is_device_node(fd).then_some(Err(refusal(libc::EBADF, "another process opened it")))
        }
    })
}

fn render_minor(fd: c_int) -> Option<c_uint> {
    as_driver(|| {
        let model = Model::if_started()?;
        match *model.files.get(fd)? {
            OpenFile::Render { gpu, .. } => Some(model.machine.render_minor(gpu) as c_uint),
            _ => None,
        }
    })
}

fn is_forbidden(fd: c_int) -> bool {
    let file = || Model::if_started().filter(|model| model.machine.hidden.is_some())?.files.get(fd);
    as_driver(|| file().map(|file| matches!(*file, OpenFile::Forbidden))) == Some(true)
}

fn whole_pages(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(PAGE as usize).unwrap_or(bytes)
}

fn forget_mappings(address: *mut c_void, bytes: usize) {
    let range = address.addr()..address.addr().saturating_add(whole_pages(bytes));
    as_driver(|| Model::if_started().map(|model| model.files.forget_mappings(range)));
}

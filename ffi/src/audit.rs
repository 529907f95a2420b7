//! Standing in for ROCR whatever a program's search path says, as `aqueduct exec` needs.
//!
//! Named in `LD_AUDIT`, this library is asked by the dynamic loader about every library that the
//! program wants, and answers each request for ROCR with its own path. See rtld-audit(7).

use std::ffi::{CStr, c_char, c_uint};
use std::mem::MaybeUninit;

#[unsafe(no_mangle)]
extern "C" fn la_version(_offered: c_uint) -> c_uint {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, _: c_uint) -> *const c_char {
    // SAFETY: the loader passes a string.
    let path = unsafe { CStr::from_ptr(name) }.to_bytes();
    let file = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
    if !file.starts_with(b"libhsa-runtime64.so") {
        return name;
    }
    let mut own = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` only fills it in.
    let own = unsafe {
        libc::dladdr(c"anything in this library".as_ptr().cast(), own.as_mut_ptr());
        own.assume_init().dli_fname
    };
    if own.is_null() { name } else { own }
}

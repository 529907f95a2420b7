//! Code object readers: the bytes of a file or of the program's memory.

use std::borrow::Cow;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::new_handle;
use crate::abi::{Array, Out, Outcome, Required, Status, require};
use crate::runtime::Runtime;

pub struct Reader {
    /// The program keeps borrowed ones until it destroys the reader.
    pub bytes: Cow<'static, [u8]>,
    /// The file that they are from, and where they start in it.
    pub origin: Option<(PathBuf, u64)>,
}

impl Reader {
    /// Reads without moving the descriptor's position. With no `bytes` it reads the rest.
    fn of_file(descriptor: i32, offset: u64, bytes: Option<u64>) -> Outcome<Self> {
        require(descriptor >= 0, Status::INVALID_FILE)?;
        // SAFETY: it is only duplicated, which fails if it is not open.
        let file = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        let file = File::from(file.map_err(|_| Status::INVALID_FILE)?);
        let rest = file.metadata().ok().and_then(|about| about.len().checked_sub(offset));
        let len = rest.and_then(|rest| bytes.or(Some(rest)).filter(|len| *len <= rest));
        let (len, mut bytes) = (len.ok_or(Status::INVALID_FILE)? as usize, Vec::new());
        bytes.try_reserve_exact(len).map_err(|_| Status::OUT_OF_RESOURCES)?;
        bytes.resize(len, 0);
        file.read_exact_at(&mut bytes, offset).map_err(|_| Status::INVALID_FILE)?;
        let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
        Ok(Self { bytes: bytes.into(), origin: path.ok().zip(Some(offset)) })
    }
}

fn add(rt: &Runtime, handle: Out<u64>, read: impl FnOnce() -> Outcome<Reader>) -> Outcome {
    let (handle, reader) = (handle.required()?, Arc::new(read()?));
    rt.code.write().readers.insert(*handle.write(new_handle()), reader);
    Ok(())
}

pub extern "C" fn create_from_part_of_file(
    file: i32,
    offset: u64,
    bytes: u64,
    reader: Out<u64>,
) -> Status {
    crate::runtime::call(|rt| {
        require(bytes > 0, Status::INVALID_CODE_OBJECT)?;
        add(rt, reader, || Reader::of_file(file, offset, Some(bytes)))
    })
}

export!(
    fn hsa_code_object_reader_create_from_file(
        rt: &Runtime,
        file: i32,
        reader: Out<u64>,
    ) -> Outcome {
        add(rt, reader, || Reader::of_file(file, 0, None))
    }

    fn hsa_code_object_reader_create_from_memory(
        rt: &Runtime,
        start: Array<'static, u8>,
        bytes: usize,
        reader: Out<u64>,
    ) -> Outcome {
        require(bytes > 0, Status::INVALID_ARGUMENT)?;
        add(rt, reader, || Ok(Reader { bytes: start.slice(bytes)?.into(), origin: None }))
    }

    fn hsa_code_object_reader_destroy(rt: &Runtime, reader: u64) -> Outcome {
        let reader = rt.code.write().readers.remove(&reader);
        require(reader.is_some(), Status::INVALID_CODE_OBJECT_READER)
    }
);

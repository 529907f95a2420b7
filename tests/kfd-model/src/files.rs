//! The driver's open files, and the descriptors and mappings that keep them open.
//!
//! Each open file is a real one of its own, and is known by its inode, so `dup` needs no help.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use crate::kfd::{Context, Exported};
use crate::smi::SmiClient;
use crate::{Result, lock, refusal};

pub enum OpenFile {
    /// `CREATE_PROCESS` replaces the context.
    Kfd(Mutex<Arc<Context>>),
    Render {
        gpu: usize,
        vm_is_acquired: AtomicBool,
    },
    Smi(#[expect(dead_code, reason = "it keeps the stream open")] Arc<SmiClient>),
    DmaBuf(Exported),
    /// A topology file of a GPU that the cgroup forbids: it opens, but cannot be read.
    Forbidden,
}

/// The size of the stand-in for a device node, by which one that a parent opened is recognised.
const MARK: i64 = 0x004b_4644;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity(u64, u64);

fn status(fd: RawFd) -> Option<libc::stat> {
    let mut status = std::mem::MaybeUninit::uninit();
    // SAFETY: the structure is read only after `fstat` has filled it.
    unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }
}

fn identity(fd: RawFd) -> Option<Identity> {
    status(fd).map(|status| Identity(status.st_dev, status.st_ino))
}

/// Whether this process or an ancestor opened `fd` as one of the driver's nodes.
pub fn is_device_node(fd: RawFd) -> bool {
    status(fd).is_some_and(|status| status.st_size == MARK && status.st_nlink == 0)
}

#[derive(Default)]
pub struct Files {
    with_descriptors: Mutex<HashMap<Identity, Arc<OpenFile>>>,
    /// By first address, and with their ends.
    mappings: Mutex<BTreeMap<usize, (usize, Mapped)>>,
}

/// What a range of the program's addresses maps.
#[derive(Clone)]
pub struct Mapped {
    pub _file: Arc<OpenFile>,
    /// The GPU, if these are its doorbells or its HDP page.
    pub registers_of: Option<usize>,
}

impl Files {
    pub fn open(&self, file: OpenFile, close_on_exec: bool) -> Result<RawFd> {
        let flags = if close_on_exec { libc::MFD_CLOEXEC } else { 0 };
        // SAFETY: the name is a C string, and the new descriptor is ours alone.
        let fd = unsafe {
            let fd = libc::memfd_create(c"kfd-model".as_ptr(), flags);
            (fd >= 0 && libc::ftruncate(fd, MARK) == 0).then(|| OwnedFd::from_raw_fd(fd))
        };
        Ok(self.adopt(fd.ok_or(refusal(libc::EMFILE, "no descriptor is left"))?, file))
    }

    pub fn adopt(&self, fd: OwnedFd, file: OpenFile) -> RawFd {
        let fd = fd.into_raw_fd();
        lock(&self.with_descriptors).extend(identity(fd).map(|id| (id, Arc::new(file))));
        fd
    }

    pub fn get(&self, fd: RawFd) -> Option<Arc<OpenFile>> {
        let identity = identity(fd)?;
        lock(&self.with_descriptors).get(&identity).cloned()
    }

    /// Runs `close`, and releases the file if that was its last descriptor.
    pub fn close<T>(&self, fd: RawFd, close: impl FnOnce() -> T) -> T {
        let ours = identity(fd).filter(|id| lock(&self.with_descriptors).contains_key(id));
        let result = close();
        if let Some(id) = ours
            && !all_descriptors().any(|other| identity(other) == Some(id))
        {
            let _released_after_unlocking = lock(&self.with_descriptors).remove(&id);
        }
        result
    }

    pub fn note_mapping(&self, range: Range<usize>, mapped: Mapped) {
        self.forget_mappings(range.clone());
        lock(&self.mappings).insert(range.start, (range.end, mapped));
    }

    /// `amdgpu_amdkfd_clear_kfd_mapping`. Nothing faults these pages in again, so from then on
    /// touching one is a bus error, as it is past the end of a file.
    pub fn withdraw_registers(&self, gpu: usize) {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        let mappings = lock(&self.mappings);
        // SAFETY: the descriptor is ours, and the lock keeps the program from unmapping the pages.
        unsafe {
            let empty = libc::memfd_create(c"withdrawn".as_ptr(), libc::MFD_CLOEXEC);
            for (&start, (end, mapped)) in mappings.iter() {
                if mapped.registers_of == Some(gpu) {
                    libc::mmap(start as *mut _, end - start, access, flags, empty, 0);
                }
            }
            libc::close(empty);
        }
    }

    /// Notes that `range` is being unmapped or mapped over.
    pub fn forget_mappings(&self, range: Range<usize>) {
        let mut released = Vec::new();
        let mut mappings = lock(&self.mappings);
        while let Some((&start, (end, mapped))) = mappings.range(..range.end).next_back()
            && *end > range.start
        {
            let (end, mapped) = (*end, mapped.clone());
            mappings.remove(&start);
            let remnants = [start..range.start, range.end..end].into_iter();
            mappings.extend(
                remnants.filter(|r| !r.is_empty()).map(|r| (r.start, (r.end, mapped.clone()))),
            );
            released.push(mapped);
        }
        // Releasing a file may end a context, which takes other locks.
        drop(mappings);
    }

    pub fn descriptor_count(&self) -> usize {
        all_descriptors().filter(|&fd| self.get(fd).is_some()).count()
    }

    pub fn mapping_count(&self) -> usize {
        lock(&self.mappings).len()
    }
}

fn all_descriptors() -> impl Iterator<Item = RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

//! Compiled guests on disk, in a form that is mapped and run as it lies.
//!
//! An entry is native code, so three things guard it. The folder and the file belong to this user
//! alone. Its name is a hash of the guest and the engine. And it ends in a digest of that hash and
//! its contents, so one that is damaged, cut short or renamed is compiled afresh.

use std::{
    fs::{self, DirBuilder, File, Metadata, Permissions},
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use memmap2::MmapOptions;
use wasmtime::{Engine, Result, component::Component, ensure, error::Context};

/// Past this, the entries that were used longest ago are deleted.
const MAX_BYTES: u64 = 1 << 30;
/// It marks the files that may be deleted, which includes those that a crash left unfinished.
const SUFFIX: &str = ".compiled-guest";
/// WASI cannot set a file's mode, so not even another host's guest can make a file like this.
const ENTRY_MODE: u32 = 0o400;

pub(crate) struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

/// Names one guest as one engine compiles it.
struct Key(blake3::Hash);

impl Key {
    fn new(engine: &Engine, guest: &[u8]) -> Self {
        // A short hash will do here: wasmtime checks an entry's version and settings once more.
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        Self(
            blake3::Hasher::new().update(&settings.finish().to_le_bytes()).update(guest).finalize(),
        )
    }

    fn digest(&self, image: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), image)
    }
}

impl Cache {
    pub(crate) fn new(folder: &Path) -> std::io::Result<Self> {
        Ok(Self { folder: std::path::absolute(folder)?, max_bytes: MAX_BYTES })
    }

    /// Compiles `guest`, unless that was done before. A cache that does not work costs only time.
    pub(crate) fn compile(&self, engine: &Engine, guest: &[u8]) -> Result<Component> {
        let key = Key::new(engine, guest);
        self.load(engine, &key).or_else(|_missing_or_unsound| {
            let component = Component::from_binary(engine, guest)?;
            let _kept_if_possible = self.store(&key, &component).and_then(|()| self.trim());
            Ok(component)
        })
    }

    /// Whether writing in the canonical `folder` could change the cache, or the way to it.
    pub(crate) fn is_exposed_by(&self, folder: &Path) -> bool {
        let mut way = self.folder.ancestors().filter_map(|step| step.canonicalize().ok());
        way.any(|step| step.starts_with(folder))
            || self.folder.canonicalize().is_ok_and(|cache| folder.starts_with(cache))
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}{SUFFIX}", key.0))
    }

    fn load(&self, engine: &Engine, key: &Key) -> Result<Component> {
        ensure!(is_private(&self.folder.metadata()?), "others can write to the folder");
        let file = File::open(self.path(key))?;
        let found = file.metadata()?;
        ensure!(is_private(&found) && found.mode() & 0o777 == ENTRY_MODE, "it is not an entry");
        // SAFETY: only this user can change the file, and hosts only ever replace or delete it.
        let entry = unsafe { MmapOptions::new().populate().map(&file) }?;
        let (image, digest) = entry.split_last_chunk().context("it is cut short")?;
        ensure!(key.digest(image) == *digest, "it is damaged");
        let _marked_as_used = file.set_modified(SystemTime::now());

        // SAFETY: the digest shows that `store` wrote these bytes, and this path names the very
        // file that was checked. Where code cannot be mapped, as under `noexec`, it is copied.
        unsafe {
            Component::deserialize_file(engine, format!("/proc/self/fd/{}", file.as_raw_fd()))
                .or_else(|_| Component::deserialize(engine, image))
        }
    }

    fn store(&self, key: &Key, component: &Component) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        ensure!(is_private(&self.folder.metadata()?), "others can write to the folder");
        let image = component.serialize()?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        // The image is an ELF file, which may be followed by anything.
        file.write_all(&image)?;
        file.write_all(key.digest(&image).as_bytes())?;
        file.as_file().set_permissions(Permissions::from_mode(ENTRY_MODE))?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn trim(&self) -> Result<()> {
        let mut entries = Vec::from_iter(fs::read_dir(&self.folder)?.filter_map(|entry| {
            let entry = entry.ok()?;
            let found = entry.metadata().ok()?;
            let is_ours = entry.file_name().to_str()?.ends_with(SUFFIX);
            is_ours.then_some((found.modified().ok()?, found.len(), entry.path()))
        }));
        entries.sort();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.max_bytes {
                let _another_host_may_be_first = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn is_private(found: &Metadata) -> bool {
    found.uid() == nix::unistd::geteuid().as_raw() && found.mode() & 0o022 == 0
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// An empty component, which a custom section makes unlike others.
    fn guest(tag: u8) -> Vec<u8> {
        [b"\0asm\x0d\0\x01\0", &[0, 2, 1, tag][..]].concat()
    }

    struct Fixture {
        cache: Cache,
        engine: Engine,
        root: tempfile::TempDir,
    }

    impl Fixture {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let cache = Cache::new(&root.path().join("home/cache")).unwrap();
            Self { cache, engine: Engine::default(), root }
        }

        /// Returns the entry's path.
        fn compile(&self, tag: u8) -> PathBuf {
            self.cache.compile(&self.engine, &guest(tag)).unwrap();
            self.cache.path(&Key::new(&self.engine, &guest(tag)))
        }

        fn has(&self, tag: u8) -> bool {
            self.cache.load(&self.engine, &Key::new(&self.engine, &guest(tag))).is_ok()
        }
    }

    fn set_mode(path: &Path, mode: u32) {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn an_entry_serves_only_its_guest_and_its_engine() {
        let fixture = Fixture::new();
        let path = fixture.compile(1);
        assert!(fixture.has(1) && !fixture.has(2));
        let other = Engine::new(wasmtime::Config::new().epoch_interruption(true)).unwrap();
        assert_ne!(fixture.cache.path(&Key::new(&other, &guest(1))), path);

        fs::rename(fixture.compile(2), &path).unwrap();
        assert!(!fixture.has(1));
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let fixture = Fixture::new();
        let path = fixture.compile(1);
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped, &whole[..whole.len() - 1], &whole[..8], &[]] {
            fs::remove_file(&path).unwrap();
            fs::write(&path, damaged).unwrap();
            set_mode(&path, ENTRY_MODE);
            assert!(!fixture.has(1));
            fixture.compile(1);
            assert!(fixture.has(1));
        }
    }

    #[test]
    fn what_others_could_have_written_is_not_used() {
        let fixture = Fixture::new();
        let path = fixture.compile(1);
        assert_eq!(fixture.cache.folder.metadata().unwrap().mode() & 0o777, 0o700);
        set_mode(&path, 0o644);
        assert!(!fixture.has(1));

        fixture.compile(1);
        set_mode(&fixture.cache.folder, 0o770);
        assert!(!fixture.has(1) && !fixture.compile(2).exists());
    }

    #[test]
    fn the_entry_that_was_used_longest_ago_makes_room() {
        let mut fixture = Fixture::new();
        let [first, second] = [1, 2].map(|tag| fixture.compile(tag));
        let foreign = first.with_file_name("notes");
        fs::write(&foreign, "kept").unwrap();
        for (seconds, path) in (1..).zip([&foreign, &first, &second]) {
            let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
            File::open(path).unwrap().set_modified(long_ago).unwrap();
        }
        fixture.cache.max_bytes = first.metadata().unwrap().len() * 5 / 2;
        assert!(fixture.has(1));
        let third = fixture.compile(3);
        assert_eq!(
            [first, second, third, foreign].map(|path| path.exists()),
            [true, false, true, true]
        );
    }

    #[test]
    fn a_folder_that_holds_a_link_on_the_way_exposes_it() {
        let fixture = Fixture::new();
        let path = |name| fixture.root.path().canonicalize().unwrap().join(name);
        for folder in ["home", "disk", "beside"] {
            fs::create_dir(path(folder)).unwrap();
        }
        std::os::unix::fs::symlink(path("disk"), path("home/cache")).unwrap();
        let exposes = |name| fixture.cache.is_exposed_by(&path(name));
        assert!(exposes("home") && exposes("disk") && exposes("disk/inner") && !exposes("beside"));
    }
}

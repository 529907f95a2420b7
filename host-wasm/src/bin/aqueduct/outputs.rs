//! Writing files whole or not at all.

use std::{
    collections::BTreeMap,
    fs::{File, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// Output files that appear together. Until [`Outputs::commit`], no destination changes.
#[derive(Default)]
pub struct Outputs {
    planned: BTreeMap<PathBuf, Destination>,
    staged: Vec<(NamedTempFile, PathBuf)>,
}

/// Where a path leads.
#[derive(PartialEq)]
enum Destination {
    /// Something that a rename must not replace, by its device and inode.
    Stream(u64, u64),
    /// A file, by its real name.
    File(PathBuf),
}

impl Outputs {
    /// Fails now, before any long work, if one of `paths` cannot be written or comes twice. It also
    /// settles where each leads, since a guest can move the links and pipes in its folder.
    pub fn plan<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let (mut outputs, mut rehearsal) = (Self::default(), Self::default());
        for path in paths {
            let destination = Destination::of(path).with_context(|| cannot_write(path))?;
            if let Destination::File(_) = destination {
                rehearsal.stage(path, |_| Ok(()))?;
            }
            outputs.planned.insert(path.into(), destination);
        }
        Ok(outputs)
    }

    /// Has `fill` write what `path` is to hold. A pipe or a device gets it at once.
    pub fn stage(
        &mut self,
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let stage = || {
            let destination = match self.planned.get(path) {
                Some(planned) => planned,
                None => &Destination::of(path)?,
            };
            let Destination::File(destination) = destination else {
                ensure!(Destination::of(path)? == *destination, "it has been replaced");
                // A reader that has seen enough must not cost the other outputs.
                return match fill(&mut File::options().append(true).open(path)?) {
                    Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
                    _ => Ok(()),
                };
            };
            ensure!(self.staged.iter().all(|(_, other)| other != destination), "it is named twice");
            let mut file = file_beside(destination)?;
            let mut writer = io::BufWriter::new(file.as_file_mut());
            fill(&mut writer)?;
            writer.into_inner().map_err(|error| error.into_error())?;
            self.staged.push((file, destination.clone()));
            Ok(())
        };
        stage().with_context(|| cannot_write(path))
    }

    /// Puts every staged file in its place.
    pub fn commit(self) -> Result<()> {
        self.staged.into_iter().try_for_each(|(file, destination)| {
            let persisted = file.persist(&destination).map_err(|failure| failure.error);
            persisted.map(drop).with_context(|| cannot_write(&destination))
        })
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Destination {
    fn of(path: &Path) -> Result<Self> {
        // /dev/stdout is a link to a regular file when the shell redirects it.
        let is_alias =
            ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|a| path.starts_with(a));
        match path.metadata() {
            Ok(found) if is_alias || !found.is_file() && !found.is_dir() => {
                Ok(Self::Stream(found.dev(), found.ino()))
            }
            _ => resolve(path).map(Self::File),
        }
    }
}

/// The real name of `path`, so that the target of a link is replaced and not the link.
fn resolve(path: &Path) -> Result<PathBuf> {
    ensure!(!path.is_dir() && !path.as_os_str().as_bytes().ends_with(b"/"), "it is a folder");
    // This also refuses a name that is too long, and a loop of links.
    if path.try_exists()? {
        return Ok(path.canonicalize()?);
    }
    if let Ok(target) = path.read_link() {
        return resolve(&path.with_file_name("").join(target));
    }
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).context("it names no file")?;
    Ok(folder.canonicalize()?.join(name))
}

/// A temporary file in the folder of `destination`, with the permissions that it has or would get.
fn file_beside(destination: &Path) -> Result<NamedTempFile> {
    let folder = destination.parent().context("it names no file")?;
    ensure!(folder.canonicalize()? == folder, "a link has taken the place of its folder");
    let file = tempfile::Builder::new()
        .prefix(".aqueduct-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(|error| io::Error::from(error.kind()))?;
    if let Ok(existing) = destination.symlink_metadata()
        && existing.is_file()
    {
        ensure!(!existing.permissions().readonly(), "it is read-only");
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn nothing_changes_until_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let (old, new) = (folder.path().join("old"), folder.path().join("new"));
        fs::write(&old, "before").unwrap();
        let mut outputs = Outputs::default();
        outputs.stage(&old, |file| file.write_all(b"after")).unwrap();
        outputs.stage(&new, |_| Err(io::ErrorKind::StorageFull.into())).unwrap_err();
        drop(outputs);
        assert_eq!(fs::read(&old).unwrap(), b"before");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_link_and_the_permissions_of_its_target_survive() {
        let folder = tempfile::tempdir().unwrap();
        let (target, link) = (folder.path().join("target"), folder.path().join("link"));
        fs::write(&target, "before").unwrap();
        fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
        std::os::unix::fs::symlink(&target, &link).unwrap();
        assert!(Outputs::plan([target.as_path(), link.as_path()]).is_err());

        let mut outputs = Outputs::default();
        outputs.stage(&link, |file| file.write_all(b"after")).unwrap();
        outputs.commit().unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), b"after");
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_dangling_link_gets_its_target_and_impossible_names_fail_early() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::os::unix::fs::symlink("target", path("link")).unwrap();
        std::os::unix::fs::symlink("loop", path("loop")).unwrap();
        for name in ["loop", "new/", &"a".repeat(300)] {
            assert!(Outputs::plan([path(name).as_path()]).is_err(), "{name}");
        }
        let mut outputs = Outputs::default();
        outputs.stage(&path("link"), |file| file.write_all(b"new")).unwrap();
        outputs.commit().unwrap();
        assert_eq!(fs::read(path("target")).unwrap(), b"new");
    }
}

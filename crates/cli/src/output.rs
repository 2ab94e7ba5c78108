//! Output files that appear whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Writes `contents` beside `path`, then moves it into place. A link is followed, and stays a link.
///
/// Anything that is not an ordinary file at its own path is written through: a pipe, a device, or a
/// stream that the shell has opened, as in `--output /dev/stdout >> log`.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if let Some(descriptor) = descriptor(&path) {
            // Opened afresh, a stream would have a position of its own, and the shell would write over it.
            return match descriptor {
                1 => write_through(io::stdout(), contents),
                2 => write_through(io::stderr(), contents),
                _ => write_through(OpenOptions::new().append(true).open(path)?, contents),
            };
        }
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => path = folder_of(&path).join(path.read_link()?),
            Ok(found) if !found.is_file() => {
                return write_through(OpenOptions::new().write(true).open(path)?, contents);
            }
            found => return replace(&path, found.ok(), contents),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// The number of the open stream that a path such as `/dev/fd/3` names. That of another process counts as none
/// of the standard ones.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    let folder = folder_of(path).canonicalize().ok()?;
    let own = PathBuf::from(format!("/proc/{}", std::process::id()));
    if folder == Path::new("/dev/fd") || folder.starts_with(own) && folder.ends_with("fd") {
        Some(number)
    } else {
        (folder.starts_with("/proc") && folder.ends_with("fd")).then_some(u32::MAX)
    }
}

/// A reader that has left, as `head` does, is no failure.
pub(crate) fn write_through(mut stream: impl Write, contents: &[u8]) -> io::Result<()> {
    match stream.write_all(contents).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn replace(path: &Path, existing: Option<fs::Metadata>, contents: &[u8]) -> io::Result<()> {
    // `File::create_new` gives the usual permissions, where a temporary file would be private.
    let mut file = tempfile::Builder::new()
        .prefix(".surestep-")
        .make_in(folder_of(path), |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    match file.persist(path) {
        // A file that is mounted from elsewhere, as into a container, cannot be replaced.
        Err(refusal) if refusal.error.kind() == ErrorKind::ResourceBusy => {
            fs::write(path, contents)
        }
        moved => moved.map(drop).map_err(io::Error::from),
    }
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

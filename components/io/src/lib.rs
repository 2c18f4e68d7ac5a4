//! The `posix` io component: any mounted file system, through `pread` and `pwrite`.

use std::ffi::{CStr, OsStr};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Result};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ferry_core::io::{File, Io, Lock, Options};
use ferry_core::{Component, Error, Host};
use rustix::io::{Errno, retry_on_intr};

/// With these, programs tell other MPI libraries which driver to use. They are no part of the path.
const DRIVER_PREFIXES: [&str; 4] = ["ufs:", "nfs:", "lustre:", "gpfs:"];

struct Posix;

struct PosixFile {
    file: fs::File,
    /// Absolute, since the program may change its folder before the file is to be removed.
    path: PathBuf,
}

ferry_core::component!(io, Posix);

impl Component for Posix {
    const NAME: &'static CStr = c"posix";
    const ABOUT: &'static CStr = c"Files on any mounted file system";
    const PRIORITY: i32 = 10;
    const ALIASES: &'static CStr = c"ompio,romio321,romio341";

    fn open(_: Host) -> std::result::Result<Self, Error> {
        Ok(Self)
    }
}

impl Io for Posix {
    type File = PosixFile;

    fn serves(&mut self, _: &Path) -> bool {
        true
    }

    fn open_file(&mut self, name: &Path, options: Options) -> Result<PosixFile> {
        let Options { read, write, create, exclusive, permissions } = options;
        let file = OpenOptions::new()
            .read(read)
            .write(write)
            .create(create)
            .create_new(create && exclusive)
            .mode(permissions)
            .open(path(name))?;
        if file.metadata()?.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        Ok(PosixFile { file, path: std::path::absolute(path(name))? })
    }

    fn remove(&mut self, name: &Path) -> Result<()> {
        fs::remove_file(path(name))
    }
}

impl File for PosixFile {
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            match retry_on_intr(|| rustix::io::pread(&self.file, &mut out[filled..], offset + filled as u64))?
            {
                0 => break,
                len => filled += len,
            }
        }
        Ok(filled)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    fn size(&self) -> Result<u64> {
        // Unlike `fstat`, this also measures a block device.
        Ok(rustix::fs::seek(&self.file, rustix::fs::SeekFrom::End(0))?)
    }

    fn resize(&self, size: u64) -> Result<()> {
        self.file.set_len(size)
    }

    fn allocate(&self, size: u64) -> Result<()> {
        // The C library's call, unlike the kernel's, also works where the file system cannot reserve.
        // SAFETY: it takes only numbers.
        let allocate =
            || match unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as libc::off_t) } {
                0 => Ok(()),
                errno => Err(Errno::from_raw_os_error(errno)),
            };
        Ok(retry_on_intr(allocate)?)
    }

    fn sync(&self) -> Result<()> {
        match self.file.sync_data() {
            // A device such as /dev/null has nothing to synchronise.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            result => result,
        }
    }

    fn lock(&self, offset: u64, len: u64, lock: Lock) -> Result<()> {
        let kind = match lock {
            Lock::Released => libc::F_UNLCK,
            Lock::Shared => libc::F_RDLCK,
            Lock::Exclusive => libc::F_WRLCK,
        };
        let (l_type, l_whence) = (kind as _, libc::SEEK_SET as _);
        let range = libc::flock { l_type, l_whence, l_start: offset as _, l_len: len as _, l_pid: 0 };
        // This kind of lock belongs to the descriptor, so closing another one does not drop it.
        // SAFETY: the command takes a `flock`, which outlives the call.
        while unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_OFD_SETLKW, &range) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(())
    }

    fn close(self, removed: bool) -> Result<()> {
        // A network file system may report a failed write only here, and dropping a file hides that.
        // SAFETY: the descriptor is open, and nothing else owns it.
        let failed = unsafe { libc::close(self.file.into_raw_fd()) } != 0;
        let closed = if failed { Err(io::Error::last_os_error()) } else { Ok(()) };
        closed.and(if removed { fs::remove_file(self.path) } else { Ok(()) })
    }
}

fn path(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let rest = DRIVER_PREFIXES.iter().find_map(|prefix| bytes.strip_prefix(prefix.as_bytes()));
    rest.map_or(name, |rest| OsStr::from_bytes(rest).as_ref())
}

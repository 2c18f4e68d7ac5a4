//! The `posix` io component: any mounted file system, through `pread`, `pwrite` and, on local ones, `mmap`.

mod descriptor;
mod file;
mod fork;
mod mapped;
mod mount;
mod name;

use std::ffi::CStr;
use std::fs::{self, OpenOptions};
use std::io::Result;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ferry_core::io::{Io, Options};
use ferry_core::{Component, Error, Host, Param};
use rustix::io::Errno;

use self::file::PosixFile;
use self::mount::Mount;

const CACHE: Param = Param::text(
    c"io_posix_cache",
    c"auto",
    c"How file systems cache: auto goes by each one's type, coherent says that every host sees a write at once, and unknown assumes nothing",
)
.one_of(c"auto,coherent,unknown");

struct Posix(Host);

ferry_core::component!(io, Posix);

impl Component for Posix {
    const NAME: &'static CStr = c"posix";
    const ABOUT: &'static CStr = c"Files on any mounted file system";
    const PRIORITY: i32 = 10;
    const ALIASES: &'static CStr = c"ompio,romio321,romio341";
    const PARAMS: &'static [Param] = &[CACHE];

    fn open(host: Host) -> std::result::Result<Self, Error> {
        Ok(Self(host))
    }
}

impl Io for Posix {
    type File = PosixFile;

    fn serves(&mut self, _: &Path) -> bool {
        true
    }

    fn open_file(&mut self, name: &Path, options: Options) -> Result<PosixFile> {
        let (Options { read, write, create, exclusive, permissions }, path) = (options, name::resolve(name));
        let file = OpenOptions::new()
            .read(read)
            .write(write)
            .create(create)
            .create_new(create && exclusive)
            .mode(permissions)
            .open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        let found = Mount::of(&file, &metadata)?;
        let mount = match self.0.text(&CACHE) {
            "coherent" => found.made_coherent(),
            "unknown" => Mount { loses_locks: found.loses_locks, ..Mount::UNKNOWN },
            _ => found,
        };
        self.0.log(1, format_args!("{path:?} is on {mount:?}"));
        PosixFile::new(file, &metadata, mount, options, std::path::absolute(path)?)
    }

    fn remove(&mut self, name: &Path) -> Result<()> {
        fs::remove_file(name::resolve(name))
    }
}

//! From a file's name in MPI to a path that means the same on every host.

use std::ffi::OsStr;
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::descriptor::revalidate;

/// With these, programs tell other MPI libraries which driver to use. They are no part of the path.
const DRIVER_PREFIXES: [&str; 4] = ["ufs:", "nfs:", "lustre:", "gpfs:"];

/// The kernel follows no longer chain of symbolic links.
const MAX_LINKS: usize = 40;

/// The path in `name`, ready to be looked up.
///
/// For up to a minute, an NFS client believes what a name in a folder last stood for, be it nothing or
/// a file that has since been renamed. It forgets once it sees that the folder has changed.
pub fn resolve(name: &Path) -> &Path {
    let bytes = name.as_os_str().as_bytes();
    let rest = DRIVER_PREFIXES.iter().find_map(|prefix| bytes.strip_prefix(prefix.as_bytes()));
    let path = rest.map_or(name, |rest| OsStr::from_bytes(rest).as_ref());
    let follow = |path: &Path| {
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        folders.iter().rev().for_each(|folder| revalidate(rustix::fs::CWD, folder));
        Some(folders.first()?.join(path.read_link().ok()?))
    };
    successors(follow(path), |target| follow(target)).take(MAX_LINKS).for_each(drop);
    path
}

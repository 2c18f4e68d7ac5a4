//! What each kind of file system promises to processes on different hosts.

use std::fs::{File, Metadata};
use std::io::Result;
use std::os::unix::fs::MetadataExt;

use ferry_core::io::Locks;

/// The file system that holds a file.
#[derive(Clone, Copy, Debug)]
pub struct Mount {
    pub cache: Cache,
    pub locks: Locks,
    /// Whether giving up a descriptor's last lock can take its next one away.
    ///
    /// Linux's NFS 4 client then has the server forget the lock's owner, does not wait for that, and gives the next
    /// owner the same name. A Linux server may drop the locks of both: 6.1 did so for one lock in 4,000.
    pub loses_locks: bool,
    /// Whether only this kernel mounts it.
    pub is_local: bool,
    /// Pieces that are closer than this are written faster through a mapping. It is zero where that is not
    /// known to be safe.
    pub map_below: u64,
}

/// How a host caches a file's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// A write changes only its own bytes, and every host sees it at once.
    Coherent,
    /// In pages, which go stale and may be written back whole. `O_DIRECT` passes them by, at any alignment.
    Pages,
    /// The same, or in a buffer that `O_DIRECT` leaves in use, and that closing any descriptor empties.
    Buffer,
    /// Nothing is known of it.
    Unknown,
}

/// The types that `fstatfs` gives for file systems that only one kernel mounts, or that never change.
const LOCAL: [u32; 22] = [
    EXT,
    XFS,
    BTRFS,
    TMPFS,
    0x2fc1_2fc1, // ZFS
    0xca45_1a4e, // bcachefs
    0xf2f5_2010, // F2FS
    0x3153_464a, // JFS
    0x5265_4973, // ReiserFS
    0x3434,      // NILFS
    0x8584_58f6, // ramfs
    0x9584_58f6, // hugetlbfs
    0x794c_7630, // overlay
    0xf15f,      // eCryptfs
    0x4d44,      // FAT
    0x2011_bab0, // exFAT
    0x7366_746e, // NTFS
    0x7371_7368, // SquashFS
    0xe0f5_e1e2, // EROFS
    0x9660,      // ISO 9660
    0x9fa0,      // proc
    0x6265_6572, // sysfs
];
const BEEGFS: u32 = 0x1983_0326;
const BTRFS: u32 = 0x9123_683e;
const CEPH: u32 = 0x00c3_6400;
const CIFS: u32 = 0xff53_4d42;
/// ext2, ext3 and ext4.
const EXT: u32 = 0xef53;
const FUSE: u32 = 0x6573_5546;
const GFS2: u32 = 0x0116_1970;
const GPFS: u32 = 0x4750_4653;
const LUSTRE: u32 = 0x0bd0_0bd0;
const NFS: u32 = 0x6969;
const OCFS2: u32 = 0x7461_636f;
const SMB2: u32 = 0xfe53_4d42;
const TMPFS: u32 = 0x0102_1994;
const V9FS: u32 = 0x0102_1997;
const WEKA: u32 = 0x1803_1977;
const XFS: u32 = 0x5846_5342;

impl Mount {
    pub const UNKNOWN: Self = Self { cache: Cache::Unknown, locks: Locks::Vital, ..Self::SOUND };
    const SOUND: Self = Self {
        cache: Cache::Coherent,
        locks: Locks::Global,
        loses_locks: false,
        is_local: false,
        map_below: 0,
    };

    pub fn of(file: &File, metadata: &Metadata) -> Result<Self> {
        if !metadata.is_file() {
            return Ok(Self::SOUND);
        }
        // Without the options, the worst is assumed.
        let table = || std::fs::read("/proc/self/mountinfo").unwrap_or_default();
        let options = || options_of(&String::from_utf8_lossy(&table()), metadata.dev());
        Ok(Self::of_type(rustix::fs::fstatfs(file)?.f_type as u32, options))
    }

    pub fn made_coherent(self) -> Self {
        let locks = if self.locks == Locks::Global { Locks::Global } else { Locks::Doubtful };
        Self { cache: Cache::Coherent, locks, ..self }
    }

    fn of_type(magic: u32, options: impl FnOnce() -> Vec<String>) -> Self {
        let options = std::cell::LazyCell::new(options);
        let has = |wanted: &str| options.iter().any(|option| option == wanted);
        let (cache, has_global_locks) = match magic {
            _ if LOCAL.contains(&magic) => {
                return Self { is_local: true, map_below: map_below(magic), ..Self::SOUND };
            }
            CEPH | GPFS => return Self::SOUND,
            LUSTRE => (Cache::Coherent, has("flock")),
            GFS2 | OCFS2 | WEKA => (Cache::Coherent, false),
            // A strict client caches only while the server says that no other has the file open.
            CIFS | SMB2 if has("cache=strict") || has("cache=none") => (Cache::Coherent, !has("nobrl")),
            NFS => (Cache::Pages, has("local_lock=none") || has("local_lock=flock")),
            CIFS | SMB2 | FUSE | V9FS => (Cache::Pages, false),
            BEEGFS => (Cache::Buffer, false),
            _ => return Self::UNKNOWN,
        };
        let locks = if has_global_locks { Locks::Global } else { Locks::Doubtful };
        Self { cache, locks, loses_locks: magic == NFS && !has("vers=3"), ..Self::SOUND }
    }
}

/// In these file systems, a mapping and `write` share one copy of each page, and the fault on the first store to
/// a page reserves its space or fails. ZFS has two copies and reserves nothing, and an overlay may lie on it.
///
/// The distances are where the two ways took as long, for 4 MiB of a new and of an old file, on Linux 7.3. The first
/// two file systems cache in large folios, and the others pay the whole cost of a fault for each page.
fn map_below(magic: u32) -> u64 {
    match magic {
        EXT | XFS => 32 << 10,
        BTRFS | TMPFS => 4 << 10,
        _ => 0,
    }
}

/// The options of the file system on `device`, from a `table` in the form of `/proc/self/mountinfo`.
fn options_of(table: &str, device: u64) -> Vec<String> {
    let device = format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device));
    let line = table.lines().find(|line| line.split(' ').nth(2) == Some(&device));
    line.iter()
        .filter_map(|line| line.rsplit(' ').next())
        .flat_map(|all| all.split(','))
        .map(Into::into)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "\
        40 1 0:40 / /a rw shared:1 - lustre m@tcp:/fs rw,flock,lazystatfs\n\
        41 1 0:41 / /b\\040c rw - lustre m@tcp:/fs rw,localflock\n\
        42 1 0:42 / /d rw - cifs //s/x rw,vers=3.1.1,cache=strict\n\
        43 1 0:43 / /e rw - cifs //s/x rw,cache=strict,nobrl\n\
        44 1 0:44 / /f rw - cifs //s/x rw,cache=loose\n";

    #[test]
    fn a_mount_is_trusted_only_as_far_as_its_options_say() {
        for (magic, minor, cache, locks) in [
            (LUSTRE, 40, Cache::Coherent, Locks::Global),
            (LUSTRE, 41, Cache::Coherent, Locks::Doubtful),
            (LUSTRE, 4, Cache::Coherent, Locks::Doubtful),
            (SMB2, 42, Cache::Coherent, Locks::Global),
            (SMB2, 43, Cache::Coherent, Locks::Doubtful),
            (SMB2, 44, Cache::Pages, Locks::Doubtful),
            (SMB2, 4, Cache::Pages, Locks::Doubtful),
            (0x1234, 40, Cache::Unknown, Locks::Vital),
        ] {
            let mount = Mount::of_type(magic, || options_of(TABLE, rustix::fs::makedev(0, minor)));
            assert_eq!((mount.cache, mount.locks), (cache, locks), "{magic:#x} on 0:{minor}");
        }
    }
}

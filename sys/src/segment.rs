//! Memory that the processes of one host share.
//!
//! A segment is a `memfd`, so it has no name in any file system, takes no room in `/dev/shm`, and
//! goes when its last user does. Its pages read as zero and cost nothing until they are touched.

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;

use rustix::fs::{self, FallocateFlags, MemfdFlags, Mode, OFlags, SealFlags};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

/// An open segment. It holds a descriptor, which a [`Mapping`] does not need.
#[derive(Debug)]
pub struct Segment {
    file: OwnedFd,
    len: u64,
    handle: Handle,
}

impl Segment {
    /// Makes a segment of `len` bytes. Others can attach it until this value is dropped.
    pub fn create(len: u64) -> io::Result<Self> {
        // Past the limit, the kernel would send a signal.
        if len > Self::max_len() {
            let message = format!("{len} bytes of shared memory exceed the file size limit (ulimit -f)");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let token = u128::from_le_bytes(crate::random()?);
        let file = fs::memfd_create(name(token), MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        fs::ftruncate(&file, len)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let inode = fs::fstat(&file)?.st_ino;
        let handle = Handle { token, inode, pid: std::process::id(), fd: file.as_raw_fd() };
        Ok(Self { file, len, handle })
    }

    /// The length of the longest segment that this process may make.
    pub fn max_len() -> u64 {
        getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
    }

    /// Opens another process's segment through `/proc`, with no help from that process.
    ///
    /// This fails where the kernel hides the maker: across user or PID namespaces, and if it is not
    /// dumpable. Every caller needs another way for that case.
    pub fn attach(handle: &Handle) -> io::Result<Self> {
        let path = format!("/proc/{}/fd/{}", handle.pid, handle.fd);
        // In another PID namespace the path may lead to anything, which must not even be opened.
        let link = std::fs::read_link(&path)?;
        if !link.to_string_lossy().starts_with(&format!("/memfd:{}", name(handle.token))) {
            return Err(stranger());
        }
        Self::adopt(fs::open(path, OFlags::RDWR | OFlags::CLOEXEC | OFlags::NOCTTY, Mode::empty())?, handle)
    }

    /// Takes a descriptor that came some other way, if it is that of the segment `handle`.
    pub fn adopt(file: OwnedFd, handle: &Handle) -> io::Result<Self> {
        let status = fs::fstat(&file)?;
        if status.st_ino != handle.inode || !fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK) {
            return Err(stranger());
        }
        Ok(Self { file, len: status.st_size as u64, handle: *handle })
    }

    /// What another process needs to attach it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Maps `len` bytes from `offset`, which is a multiple of the page size. `len` is not zero.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<Mapping> {
        if offset.checked_add(len as u64).is_none_or(|end| end > self.len) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the range lies outside the segment"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses an unused address.
        let start =
            unsafe { mm::mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, &self.file, offset) }?;
        Ok(Mapping { start: NonNull::new(start).ok_or(io::ErrorKind::OutOfMemory)?, len })
    }

    /// Maps the first `len` bytes at a multiple of `alignment`, which is a power of two.
    pub fn map_aligned(&self, len: usize, alignment: usize) -> io::Result<Mapping> {
        let (mut mapping, page) = (self.map(0, len)?, rustix::param::page_size());
        if alignment <= page {
            return Ok(mapping);
        }
        let (pages, none) = (len.next_multiple_of(page), ProtFlags::empty());
        // SAFETY: the kernel chooses unused addresses. The mapping moves to some, and the rest are given back.
        unsafe {
            let room = pages.saturating_add(alignment);
            let start = mm::mmap_anonymous(std::ptr::null_mut(), room, none, MapFlags::PRIVATE)?;
            let before = alignment - start.addr() % alignment;
            let moved = mm::mremap_fixed(
                mapping.start.as_ptr(),
                len,
                len,
                MremapFlags::MAYMOVE,
                start.byte_add(before),
            );
            mapping.start = NonNull::new_unchecked(moved.inspect_err(|_| _ = mm::munmap(start, room))?);
            let _ =
                (mm::munmap(start, before), mm::munmap(start.byte_add(before + pages), alignment - before));
        }
        Ok(mapping)
    }

    /// Gives a range its pages now, so that a lack of memory is an error here and not a signal later.
    pub fn populate(&self, offset: u64, len: u64) -> io::Result<()> {
        Ok(rustix::io::retry_on_intr(|| fs::fallocate(&self.file, FallocateFlags::empty(), offset, len))?)
    }

    /// Frees the pages of a range, which then reads as zero.
    pub fn discard(&self, offset: u64, len: u64) -> io::Result<()> {
        Ok(fs::fallocate(&self.file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, len)?)
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Names a segment to the other processes of its host. It cannot be guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle {
    token: u128,
    inode: u64,
    pid: u32,
    fd: i32,
}

impl Handle {
    /// The length of a handle as bytes.
    pub const LEN: usize = 32;

    /// The maker's process ID, as the maker sees it.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The handle in a form to send.
    pub fn to_bytes(self) -> [u8; Self::LEN] {
        let place = u128::from(self.inode) << 64 | u128::from(self.pid) << 32 | u128::from(self.fd as u32);
        let halves = [self.token.to_le_bytes(), place.to_le_bytes()];
        std::array::from_fn(|index| halves.as_flattened()[index])
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; Self::LEN]) -> Self {
        let [token, place] = [0, 1].map(|half| u128::from_le_bytes(bytes.as_chunks().0[half]));
        Self { token, inode: (place >> 64) as u64, pid: (place >> 32) as u32, fd: place as i32 }
    }
}

/// Part of a segment in this process's address space, until it is dropped.
#[derive(Debug)]
pub struct Mapping {
    start: NonNull<c_void>,
    len: usize,
}

// SAFETY: a mapping gives out only its address, and any thread may unmap it.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The first byte, which is aligned to a page. Other processes may write there at any time.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr().cast()
    }

    /// Its length in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.len
    }

    /// Takes the page faults of writing to a `range` in one go. Where the kernel does not, they come as usual.
    pub fn prefault(&self, range: std::ops::Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.len);
        let start = range.start - range.start % rustix::param::page_size();
        // SAFETY: the pages are this mapping's, and their contents stay.
        let _ = unsafe {
            mm::madvise(
                self.start.as_ptr().byte_add(start),
                range.end - start,
                mm::Advice::LinuxPopulateWrite,
            )
        };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        let _ = unsafe { mm::munmap(self.start.as_ptr(), self.len) };
    }
}

fn name(token: u128) -> String {
    format!("ferry-{token:032x}")
}

fn stranger() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the descriptor is not that of the segment")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attached_segment_shares_its_bytes_and_outlives_the_maker() {
        let made = Segment::create(1 << 20).unwrap();
        let attached = Segment::attach(&Handle::from_bytes(made.handle().to_bytes())).unwrap();
        let (whole, half) = (made.map(0, 1 << 20).unwrap(), attached.map(1 << 19, 1 << 19).unwrap());
        assert!(attached.map(1 << 19, 1 << 20).is_err());
        drop((made, attached));
        // SAFETY: both bytes are mapped.
        unsafe {
            whole.start().add(1 << 19).write_volatile(7);
            assert_eq!(half.start().read_volatile(), 7);
        }
    }

    #[test]
    fn another_file_in_its_place_is_refused() {
        let (wanted, other) = (Segment::create(1).unwrap(), Segment::create(1).unwrap());
        assert!(Segment::attach(&Handle { fd: other.handle.fd, ..wanted.handle }).is_err());
        assert!(Segment::adopt(other.file, &wanted.handle).is_err());
    }
}

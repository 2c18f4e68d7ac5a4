//! The memory of another process on this host, which the kernel copies to and from.

mod yama;

use std::io;
use std::ops::Range;

pub use yama::admit;

/// A process ID that is known to be a peer's.
#[derive(Clone, Copy, Debug)]
pub struct Remote(libc::pid_t);

type Call = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

/// How many ranges go to the kernel at once. It takes up to 1,024.
const RANGES_PER_CALL: usize = 64;

impl Remote {
    /// Checks that the process can be read and is the peer, whose ID may be of another namespace. The peer
    /// keeps `proof`, which no other process has, at `address`.
    pub fn verify(pid: u32, address: u64, proof: &[u8]) -> io::Result<Self> {
        let (remote, mut found) = (Self(pid as libc::pid_t), vec![0; proof.len()]);
        // SAFETY: `found` is writable.
        unsafe { remote.read(address, found.as_mut_ptr(), found.len()) }?;
        if found == proof { Ok(remote) } else { Err(io::Error::other("its PID is another's here")) }
    }

    /// Copies `len` bytes from the peer's address `from`.
    ///
    /// # Safety
    /// `len` bytes at `to` may be written.
    pub unsafe fn read(self, from: u64, to: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(libc::process_vm_readv, to, &mut [block(from..from + len as u64)]) }
    }

    /// Copies `len` bytes to the peer's address `to`.
    ///
    /// # Safety
    /// The peer expects them to be written.
    pub unsafe fn write(self, from: *const u8, to: u64, len: usize) -> io::Result<()> {
        // SAFETY: this process's memory is only read, by the kernel, which checks the address.
        unsafe { self.copy(libc::process_vm_writev, from.cast_mut(), &mut [block(to..to + len as u64)]) }
    }

    /// Reads some of the peer's ranges, end to end.
    ///
    /// # Safety
    /// As many bytes at `to` may be written.
    pub unsafe fn gather(self, from: &[Range<u64>], to: *mut u8) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy_ranges(libc::process_vm_readv, to, from) }
    }

    /// Fills some of the peer's ranges in turn.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    pub unsafe fn scatter(self, from: *const u8, to: &[Range<u64>]) -> io::Result<()> {
        // SAFETY: as in `write`.
        unsafe { self.copy_ranges(libc::process_vm_writev, from.cast_mut(), to) }
    }

    unsafe fn copy_ranges(self, call: Call, mut here: *mut u8, there: &[Range<u64>]) -> io::Result<()> {
        for ranges in there.chunks(RANGES_PER_CALL) {
            let blocks = &mut [block(0..0); RANGES_PER_CALL][..ranges.len()];
            blocks.iter_mut().zip(ranges).for_each(|(place, range)| *place = block(range.clone()));
            let len = blocks.iter().map(|block| block.iov_len).sum();
            // SAFETY: the caller's promise.
            unsafe { self.copy(call, here, blocks) }?;
            here = here.wrapping_add(len);
        }
        Ok(())
    }

    unsafe fn copy(self, call: Call, here: *mut u8, mut there: &mut [libc::iovec]) -> io::Result<()> {
        let mut local =
            libc::iovec { iov_base: here.cast(), iov_len: there.iter().map(|it| it.iov_len).sum() };
        while local.iov_len != 0 {
            // SAFETY: the promise made to the public method.
            let mut copied = match unsafe { call(self.0, &local, 1, there.as_ptr(), there.len() as _, 0) } {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                ..0 => return Err(io::Error::last_os_error()),
                copied => copied as usize,
            };
            skip(&mut local, copied);
            while let Some(first) = there.first_mut() {
                copied -= skip(first, copied);
                if first.iov_len != 0 {
                    break;
                }
                there = &mut there[1..];
            }
        }
        Ok(())
    }
}

fn block(range: Range<u64>) -> libc::iovec {
    libc::iovec { iov_base: range.start as usize as *mut _, iov_len: (range.end - range.start) as usize }
}

/// Drops up to `most` bytes from the start of a block, and says how many.
fn skip(block: &mut libc::iovec, most: usize) -> usize {
    let len = most.min(block.iov_len);
    *block = libc::iovec { iov_base: block.iov_base.wrapping_byte_add(len), iov_len: block.iov_len - len };
    len
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scatters_and_gathers_more_ranges_than_one_call_takes() {
        let (proof, mut memory) = (*b"proof", vec![0u8; 1000]);
        let verify = |expected: &[u8]| Remote::verify(std::process::id(), proof.as_ptr() as u64, expected);
        assert!(verify(b"other").is_err());
        let (remote, start) = (verify(b"proof").unwrap(), memory.as_mut_ptr() as u64);
        let ranges = Vec::from_iter((0..100).map(|index| start + 10 * index..start + 10 * index + 2));
        let (bytes, mut back) = (Vec::from_iter(1..=200), [0; 200]);
        // SAFETY: the ranges are in `memory`, and have 200 bytes.
        unsafe {
            remote.scatter(bytes.as_ptr(), &ranges).unwrap();
            remote.gather(&ranges, back.as_mut_ptr()).unwrap();
            assert!(remote.gather(&[start..start + 1, 8..9], back.as_mut_ptr()).is_err());
        }
        assert_eq!((&back[..], &memory[990..993]), (&bytes[..], &[199, 200, 0][..]));
    }
}

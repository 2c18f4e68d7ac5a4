//! Another process's memory.

use std::io;

use ferry_sys::segment::Handle;

use crate::address::Address;

/// A process ID that is known to be a peer's.
#[derive(Clone, Copy)]
pub struct Remote(libc::pid_t);

type Call = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

impl Remote {
    /// Checks that the process can be read and is the peer, whose ID may be of another namespace.
    pub fn verify(address: &Address) -> io::Result<Self> {
        let remote = Self(address.handle().pid() as libc::pid_t);
        let mut proof = [0; Handle::LEN];
        // SAFETY: `proof` is writable.
        unsafe { remote.read(address.proof, proof.as_mut_ptr(), proof.len()) }?;
        if proof == address.inbox { Ok(remote) } else { Err(io::Error::other("its PID is another's here")) }
    }

    /// # Safety
    /// `len` bytes at `to` may be written.
    pub unsafe fn read(self, from: u64, to: *mut u8, len: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(libc::process_vm_readv, to, from, len) }
    }

    /// # Safety
    /// The peer expects `len` bytes at `to` to be written.
    pub unsafe fn write(self, from: *const u8, to: u64, len: usize) -> io::Result<()> {
        // SAFETY: this process's memory is only read, by the kernel, which checks the address.
        unsafe { self.copy(libc::process_vm_writev, from.cast_mut(), to, len) }
    }

    unsafe fn copy(self, call: Call, here: *mut u8, there: u64, len: usize) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            let local = libc::iovec { iov_base: here.wrapping_add(done).cast(), iov_len: len - done };
            let remote = libc::iovec { iov_base: (there as usize + done) as *mut _, iov_len: len - done };
            // SAFETY: the promise made to `read` or `write`.
            match unsafe { call(self.0, &local, 1, &remote, 1, 0) } {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                ..0 => return Err(io::Error::last_os_error()),
                copied => done += copied as usize,
            }
        }
        Ok(())
    }
}

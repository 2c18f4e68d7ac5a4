//! This process: its host, its C streams and its end.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixDatagram;

use ferry_core::Error;
pub use ferry_sys::machine::host_name;
use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, send};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fbufsize(stream: *mut libc::FILE) -> libc::size_t;
}

/// A number for a job whose launcher gives it none.
pub fn random_job() -> Result<u64, Error> {
    Ok(u64::from_ne_bytes(ferry_sys::random()?))
}

/// Makes C's `stdout` line-buffered, unless the program has made it unbuffered.
///
/// A launcher's pipe would make it fully buffered, and a failed job would lose its last lines.
pub fn flush_output_by_line() {
    // SAFETY: `stdout` is a valid stream, and `setvbuf` without a buffer only sets its mode.
    unsafe {
        // A stream that is unbuffered has a buffer of one byte.
        if __fbufsize(stdout) != 1 {
            libc::fflush(stdout);
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
}

/// Writes out what C's `stdout` holds.
pub fn flush_output() {
    // SAFETY: `stdout` is a valid stream. Flushing all streams could wait on a thread that reads one.
    unsafe { libc::fflush(stdout) };
}

/// Writes a line to standard error in one piece.
pub fn report(message: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all(format!("ferry: {message}\n").as_bytes());
}

/// Writes to a socket without raising `SIGPIPE`, which belongs to the program.
pub fn send_all(socket: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| send(&socket, bytes, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

/// Has `handler` called when the process exits in the ordinary way.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library calls the handler at the latest when this library is unloaded.
    unsafe { libc::atexit(handler) };
}

/// Has `handler` called in each child that `fork` makes.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the C library forgets the handler if this library is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Makes `socket` one that is connected to nothing. Its owner may still use it and close it.
pub fn disconnect(socket: RawFd) {
    if let Ok(other) = UnixDatagram::unbound() {
        // SAFETY: the descriptor stays open, and stays a socket.
        unsafe { libc::dup3(other.as_raw_fd(), socket, libc::O_CLOEXEC) };
    }
}

/// Exits without running `atexit` handlers, which might call MPI.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(ferry_control::exit_status(code).into()) }
}

//! What mpirun needs from the operating system that has no safe interface, and a few neighbours.

use std::ffi::{CStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::LazyLock;

use ferry_sys::topology::{Cpus, Mask};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use tokio::process::Command;

use crate::message::MemoryPolicy;

/// From `<asm-generic/fcntl.h>`; the libc crate lacks it.
const F_SETSIG: libc::c_int = 10;

static ORIGINAL_FILE_LIMIT: LazyLock<Rlimit> = LazyLock::new(|| process::getrlimit(Resource::Nofile));

/// Kills a process or a process group when dropped, or when this process ends in any way.
///
/// It is a pipe whose ends both ask for `SIGKILL` as their I/O signal. Whichever end closes first,
/// the kernel signals the owner of the other, so it works even when this process is killed. The
/// kernel remembers the owner itself rather than its number, which may be reused.
pub struct KillOnDrop {
    _ends: [OwnedFd; 2],
}

impl KillOnDrop {
    pub fn group(leader: Pid) -> io::Result<Self> {
        Self::new(-leader.as_raw_pid())
    }

    pub fn process(pid: Pid) -> io::Result<Self> {
        Self::new(pid.as_raw_pid())
    }

    fn new(owner: libc::pid_t) -> io::Result<Self> {
        let ends: [OwnedFd; 2] = pipe_with(PipeFlags::CLOEXEC)?.into();
        for end in &ends {
            for (command, value) in
                [(F_SETSIG, libc::SIGKILL), (libc::F_SETOWN, owner), (libc::F_SETFL, libc::O_ASYNC)]
            {
                // SAFETY: the descriptor is open, and each of these commands takes an integer.
                if unsafe { libc::fcntl(end.as_raw_fd(), command, value) } < 0 {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(Self { _ends: ends })
    }
}

/// Makes a rank lead a process group, die with this process, run on `cpus` and take its `memory` so.
pub fn confine(command: &mut Command, cpus: Option<Mask>, memory: Option<&MemoryPolicy>) {
    let nodes = |nodes: &[u32]| Cpus::from_iter(nodes.iter().copied()).mask();
    let memory = memory.and_then(|policy| match policy {
        MemoryPolicy::FirstTouch => None,
        MemoryPolicy::Bind(list) => Some((libc::MPOL_BIND, nodes(list))),
        MemoryPolicy::Interleave(list) => Some((libc::MPOL_INTERLEAVE, nodes(list))),
    });
    adopt(command.process_group(0), move || {
        cpus.as_ref().map_or(Ok(()), Mask::bind)?;
        let Some((mode, nodes)) = &memory else { return Ok(()) };
        // The kernel takes one more than the number of bits.
        let (words, bits) = (nodes.words(), size_of_val(nodes.words()) * 8 + 1);
        // SAFETY: the call reads no more bits than it is told of.
        match unsafe { libc::syscall(libc::SYS_set_mempolicy, *mode, words.as_ptr(), bits) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    });
}

/// Makes an agent die with this process, and keeps it from the terminal's prompts and signals.
pub fn detach(command: &mut Command) {
    adopt(command, || Ok(process::setsid().map(drop)?));
}

/// `last` runs between `fork` and `exec`, so it may only make system calls.
fn adopt(command: &mut Command, last: impl Fn() -> io::Result<()> + Send + Sync + 'static) {
    let (parent, file_limit) = (process::getpid(), *ORIGINAL_FILE_LIMIT);
    let prepare = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(parent) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        process::setrlimit(Resource::Nofile, file_limit)?;
        last()
    };
    // SAFETY: `prepare` makes only system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(prepare) };
}

/// Raises the limit on open files as far as it goes, and returns it. Children get the old one.
pub fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = *ORIGINAL_FILE_LIMIT;
    let raised = process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    if raised.is_ok() { maximum } else { current }.unwrap_or(u64::MAX)
}

/// Whether this process was started with `signal` ignored, as by `nohup`.
pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes this thread's reads of the terminal fail in the background, rather than stop the process.
pub fn block_terminal_stop() {
    // SAFETY: all zeroes are an empty set, and the calls keep no pointer to it.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGTTIN);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// A signal's number and description: `signal 11 (Segmentation fault)`.
pub fn describe_signal(signal: i32) -> String {
    // SAFETY: `strsignal` returns a string that lasts until this thread calls it again.
    let text = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    format!("signal {signal} ({})", text.to_string_lossy())
}

/// A time as `ctime` writes it.
pub fn local_time(seconds: u64) -> String {
    let mut text = [0_u8; 64];
    // SAFETY: the buffer has more than the 26 bytes that the call may write.
    unsafe { libc::ctime_r(&(seconds as libc::time_t), text.as_mut_ptr().cast()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().trim_end().to_owned()
}

/// The working directory as the user reached it. Its links may lead elsewhere on another host.
pub fn working_directory() -> Option<OsString> {
    let real = std::env::current_dir().ok()?;
    let leads_here = |path: &OsString| {
        Path::new(path).is_absolute() && std::fs::canonicalize(path).is_ok_and(|end| end == real)
    };
    std::env::var_os("PWD").filter(leads_here).or(Some(real.into()))
}

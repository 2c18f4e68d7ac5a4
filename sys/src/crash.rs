//! Telling where a process was when it crashed.

use std::ffi::{CStr, c_int};
use std::io::Write;
use std::mem::zeroed;
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::stack;

/// A line for each frame, innermost first: its address in hexadecimal, a space, and its file. Zeros fill the rest.
pub type Record = [u8; 16 << 10];

const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

const MAX_FRAMES: usize = 64;

/// Room for the handler when the stack has overflowed. Its pages cost nothing until then.
const SPARE_STACK: usize = 256 << 10;

/// The crash may have left a lock held that the handler needs. The process dies after this long in any case.
const PATIENCE_SECONDS: u32 = 30;

struct Reporter {
    report: Box<dyn Fn(&Record) + Send + Sync>,
    program: Vec<u8>,
    /// A child made by `fork` has the handler too, but must not speak for its parent.
    pid: u32,
}

static REPORTER: OnceLock<Reporter> = OnceLock::new();

/// Has `report` called in a signal handler when this process crashes, after which it dies as it would have.
///
/// A signal that the program or its language's runtime handles is left alone, and either may take one later.
pub fn on_crash(report: impl Fn(&Record) + Send + Sync + 'static) {
    let program = std::env::current_exe().unwrap_or_default().into_os_string().into_vec();
    if REPORTER.set(Reporter { report: Box::new(report), program, pid: std::process::id() }).is_err() {
        return;
    }
    // SAFETY: all zeroes are valid for these structs, the calls keep no pointer to them, and the new stack is
    // never unmapped.
    unsafe {
        let (mut action, mut spare): (libc::sigaction, libc::stack_t) = zeroed();
        action.sa_sigaction = handle as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigdelset(&mut action.sa_mask, libc::SIGALRM);
        for signal in SIGNALS {
            let mut present: libc::sigaction = zeroed();
            if libc::sigaction(signal, null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_DFL {
                libc::sigaction(signal, &action, null_mut());
            }
        }
        if libc::sigaltstack(null(), &mut spare) == 0 && spare.ss_flags & libc::SS_DISABLE != 0 {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
            let start = libc::mmap(null_mut(), SPARE_STACK, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            if start != libc::MAP_FAILED {
                libc::sigaltstack(
                    &libc::stack_t { ss_sp: start, ss_flags: 0, ss_size: SPARE_STACK },
                    null_mut(),
                );
            }
        }
    }
}

/// Runs `program` with one argument and with `record` as its input, and waits for it. This is for `report`.
pub fn run_with(program: &CStr, argument: &CStr, record: &Record) {
    // SAFETY: the child makes only system calls, with pointers that are valid in its copy of this process.
    unsafe {
        let mut ends = [0; 2];
        if libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC) != 0 {
            return;
        }
        // `fork` would run the program's handlers, and take the allocator's locks.
        let child =
            libc::syscall(libc::SYS_clone, fork_arguments()[0], fork_arguments()[1], 0, 0, 0) as libc::pid_t;
        if child == 0 {
            libc::dup2(ends[0], libc::STDIN_FILENO);
            libc::execv(program.as_ptr(), [program.as_ptr(), argument.as_ptr(), null()].as_ptr());
            libc::_exit(127);
        }
        libc::close(ends[0]);
        libc::write(ends[1], record.as_ptr().cast(), record.len());
        libc::close(ends[1]);
        if child > 0 {
            libc::waitpid(child, null_mut(), 0);
        }
    }
}

/// The flags and the stack that make `clone` a `fork`. One architecture has them the other way round.
const fn fork_arguments() -> [usize; 2] {
    if cfg!(target_arch = "s390x") { [0, libc::SIGCHLD as usize] } else { [libc::SIGCHLD as usize, 0] }
}

extern "C" fn handle(signal: c_int) {
    static BEGUN: AtomicBool = AtomicBool::new(false);
    // Another runtime's spare stack may be too small for it.
    static mut RECORD: Record = [0; _];
    let reporter = REPORTER.get().filter(|reporter| reporter.pid == std::process::id());
    // SAFETY: these calls have no preconditions, and only the first thread to come here touches the record.
    unsafe {
        if let Some(reporter) = reporter {
            while BEGUN.swap(true, Ordering::Relaxed) {
                libc::pause();
            }
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::alarm(PATIENCE_SECONDS);
            let record = &raw mut RECORD;
            describe(&mut *record, &reporter.program);
            (reporter.report)(&*record);
        }
        // The signal is blocked until the handler returns, so a core file shows the crash and not this.
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn describe(record: &mut Record, program: &[u8]) {
    let (mut rest, mut frames) = (&mut record[..], 0);
    stack::walk(&mut |address, interrupted| {
        if frames > 0 || interrupted {
            frames += 1;
            stack::locate(address, |file, address| {
                let file = if file.is_empty() { program } else { file };
                // A line that is cut short has no end, by which its reader knows it.
                write!(rest, "{address:x} ")
                    .and_then(|()| rest.write_all(file))
                    .and_then(|()| rest.write_all(b"\n"))
            });
        }
        frames < MAX_FRAMES
    });
}

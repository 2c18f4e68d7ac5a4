//! The PMI-1 wire protocol, as spoken by MPICH's mpiexec and by `srun --mpi=pmi2`.
//!
//! Each request and reply is a line of `name=value` words, on a socket that the rank inherits.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::{FromRawFd, RawFd};

use ferry_core::Error;
use ferry_mca::Params;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, fcntl_setfd};

use super::{Identity, Launcher, claim, number};
use crate::Member;
use crate::{process, singleton};

/// The bytes of a value under one key. In hexadecimal, and with the rest of a request, they fit the
/// 1024 bytes that some launchers allow a line.
const PIECE: usize = 352;

const MAX_LINE: u64 = 8 << 10;

/// How long an aborting rank waits for the launcher to end it.
const ABORT_PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub fn join(params: &Params) -> Result<Option<Box<dyn Member>>, Error> {
    if std::env::var_os("PMI_FD").is_none() {
        return Ok(None);
    }
    let (fd, rank, size) = (number("PMI_FD")?, number("PMI_RANK")?, number("PMI_SIZE")?);
    if rank >= size {
        return Err(format!("the launcher set PMI_RANK to {rank} but PMI_SIZE to {size}").into());
    }
    let Some(socket) = inherited_socket(fd) else {
        if ancestors().any(|pid| claim::is_taken(("pmi1", pid))) {
            return singleton::alone().map(Some);
        }
        return Err(format!(
            "PMI_FD names descriptor {fd}, which is not the launcher's socket; a wrapper may have closed it"
        )
        .into());
    };
    // From these two, a child of this process can tell that it is not the rank.
    fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    claim::take(("pmi1", std::process::id()));

    let mut client = Client { socket, asking: Mutex::new(()), store: String::new(), rank };
    client.ask("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init")?;
    client.store = client.ask("cmd=get_my_kvsname", "my_kvsname")?.field("kvsname")?.to_owned();
    let app_number = client.ask("cmd=get_appnum", "appnum")?.field("appnum")?.parse().unwrap_or(0);
    super::join(Box::new(client), Identity { rank, size, app_number }, params).map(Some)
}

struct Client {
    socket: File,
    asking: Mutex<()>,
    store: String,
    rank: u32,
}

struct Answer(String);

impl Client {
    fn ask(&self, request: &str, expected: &str) -> Result<Answer, Error> {
        let _turn = self.asking.lock();
        let mut line = String::new();
        // The launcher sends one line for each request, so the buffer never holds more.
        process::send_all(&self.socket, format!("{request}\n").as_bytes())
            .and_then(|()| BufReader::new((&self.socket).take(MAX_LINE)).read_line(&mut line))
            .map_err(|error| format!("lost contact with the PMI launcher: {error}"))?;
        let answer = Answer(line);
        // Hydra leaves out `rc` when nothing can fail.
        if answer.field("cmd")? != expected || answer.field("rc").is_ok_and(|code| code != "0") {
            return Err(answer.unexpected());
        }
        Ok(answer)
    }
}

impl Launcher for Client {
    /// A short piece, which may be empty, ends the value. The `x` is there because values may not be empty.
    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        let Self { store, rank, .. } = self;
        let pieces = value.chunks(PIECE).chain(value.len().is_multiple_of(PIECE).then_some(&[][..]));
        for (index, piece) in pieces.map(hex::encode).enumerate() {
            let request = format!("cmd=put kvsname={store} key=ferry-{key}-{rank}-{index} value=x{piece}");
            self.ask(&request, "put_result")?;
        }
        Ok(())
    }

    fn fence(&self) -> Result<(), Error> {
        self.ask("cmd=barrier_in", "barrier_out").map(drop)
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>, Error> {
        let mut value = Vec::new();
        for index in 0.. {
            let request = format!("cmd=get kvsname={} key=ferry-{key}-{rank}-{index}", self.store);
            let piece =
                hex::decode(self.ask(&request, "get_result")?.field("value")?.trim_start_matches('x'))?;
            value.extend(&piece);
            if piece.len() < PIECE {
                break;
            }
        }
        Ok(value)
    }

    fn abort(&self, status: u8) {
        if process::send_all(&self.socket, format!("cmd=abort exitcode={status}\n").as_bytes()).is_ok() {
            let _ = poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&ABORT_PATIENCE));
        }
    }

    fn finalize(&self) {
        // The process is exiting, and the launcher will report any trouble.
        let _ = self.ask("cmd=finalize", "finalize_ack");
    }
}

impl Answer {
    fn field(&self, name: &str) -> Result<&str, Error> {
        let value = self.0.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        value.ok_or_else(|| self.unexpected())
    }

    fn unexpected(&self) -> Error {
        match self.0.trim() {
            "" => "the PMI launcher closed its connection".into(),
            line => format!("the PMI launcher answered {line:.200?}").into(),
        }
    }
}

/// Takes `fd` if it is a socket that came through `exec`, rather than one that the program opened.
fn inherited_socket(fd: RawFd) -> Option<File> {
    // SAFETY: the calls only inspect the descriptor, and all zeroes are a valid `stat`. The launcher
    // passed the socket for the MPI library's use, so nothing else owns it.
    unsafe {
        let mut file: libc::stat = std::mem::zeroed();
        let is_socket = libc::fstat(fd, &mut file) == 0 && file.st_mode & libc::S_IFMT == libc::S_IFSOCK;
        (is_socket && libc::fcntl(fd, libc::F_GETFD) == 0).then(|| File::from_raw_fd(fd))
    }
}

fn ancestors() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(std::os::unix::process::parent_id()), |pid| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    })
}

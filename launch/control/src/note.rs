//! What ranks tell mpirun about the program itself: its mistakes, its waits and its traffic.
//!
//! A rank here is a rank of the job's `MPI_COMM_WORLD`. Texts may hold names that the user chose.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A wait in which nothing happens for this long is told of. Under `--check` it is told of again as often.
pub const BEAT: Duration = Duration::from_millis(200);

/// What the user asked for. Every rank of a job gets the same, since checked messages have a header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// `--check`.
    pub check: bool,
    /// `--profile`.
    pub profile: bool,
}

/// A rank's number for a place in the program that calls MPI.
pub type Site = u32;

/// One thing that a rank tells.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// What a site stands for, innermost frame first. This comes before the rank's first use of it.
    Site(Site, Vec<Frame>),
    /// The rank's long waits have changed, or have lasted another [`BEAT`].
    Waiting(Waiting),
    /// A mistake, and the calls that make it.
    Finding(Mistake, Vec<Call>),
    /// The rank's part of the profile.
    Profile(Profile),
    /// Its stack when it crashed, innermost frame first.
    Crash(Vec<Frame>),
}

/// An instruction that makes a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The program or library.
    pub file: OsString,
    /// The address, as that file gives it.
    pub address: u64,
}

impl Frame {
    /// Reads lines that each have an address in hexadecimal, a space and a file.
    pub fn read_all(record: &[u8]) -> Vec<Self> {
        let read = |line: &[u8]| {
            let (address, file) =
                line.strip_suffix(b"\n")?.split_at(line.iter().position(|&byte| byte == b' ')?);
            let address = u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
            Some(Self { file: OsStr::from_bytes(&file[1..]).into(), address })
        };
        record.split_inclusive(|&byte| byte == b'\n').filter_map(read).collect()
    }

    /// Whether it is in the library of one of the bindings, and so not in the program.
    pub fn is_in_binding(&self) -> bool {
        let name = std::path::Path::new(&self.file).file_name().unwrap_or_default().to_string_lossy();
        ["libmpi", "libferry"].iter().any(|stem| name.starts_with(stem))
    }
}

/// An operation, for the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Who made it.
    pub rank: u32,
    /// Where, if that was recorded.
    pub site: Option<Site>,
    /// Such as "a send to rank 1 with tag 0 on MPI_COMM_WORLD".
    pub text: String,
}

/// The kinds of mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Mistake {
    Overlap,
    SendBufferChanged,
    Types,
    CollectiveOrder,
    CollectiveRoot,
    CollectiveOperation,
    CollectiveSize,
    NeverCompleted,
    NeverReceived,
}

/// A rank's long waits.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    /// Where each waiting thread is, and the things of which any one would let it go on.
    pub threads: Vec<(Site, Vec<Awaited>)>,
    /// Set under `--check`, if only another rank of the job can make this one go on.
    pub stall: Option<Stall>,
}

/// One thing that a thread waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    /// The operation.
    pub call: Call,
    /// Who can complete it.
    pub need: Need,
}

/// Who can end a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    /// This rank.
    Rank(u32),
    /// This rank, for a send that `--check` holds back for a while to see whether it must be buffered.
    Held(u32),
    /// Any rank.
    Anyone,
    /// Every rank, by finalizing.
    Finalize,
    /// Some rank, through traffic that [`Stall`] knows nothing of.
    Unknown,
    /// Something other than a rank of the job, or nothing but time.
    Nobody,
}

/// What shows that a rank's waits are not about to end.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    /// Changes whenever anything happens on the rank.
    pub spell: u32,
    /// How many beats the spell has lasted.
    pub beats: u32,
    /// How many markers it has sent to each rank. A marker follows all that was sent there before it.
    pub markers_sent: Vec<(u32, u32)>,
    /// How many it has had from each.
    pub markers_seen: Vec<(u32, u32)>,
    /// Its sends and receives that are not complete, each kind once.
    pub open: Vec<Open>,
}

/// A send or a receive that is not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Open {
    /// Whether it is a send.
    pub sends: bool,
    /// Its communicator.
    pub context: u64,
    /// The other rank, unless any will do.
    pub peer: Option<u32>,
    /// The tag, unless any will do.
    pub tag: Option<i32>,
}

/// What one rank did.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// From the end of `MPI_Init` to the end of `MPI_Finalize`.
    pub elapsed: Duration,
    /// How much of that some thread spent in MPI calls.
    pub in_calls: Duration,
    /// What it sent to each rank, and the name of the transport.
    pub links: Vec<(u32, Traffic, String)>,
    /// What it sent, by the number of bits in a message's length.
    pub sizes: Vec<Traffic>,
    /// What it sent on the communicators of each name, and how many collective calls it made on them.
    pub communicators: Vec<(String, Traffic, u64)>,
    /// The calls from each site.
    pub sites: Vec<(Site, Calls)>,
}

/// A number of calls, and the time in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Calls {
    pub count: u64,
    pub time: Duration,
    /// Whether some were worked out from a sample.
    pub is_estimate: bool,
}

impl std::ops::AddAssign for Calls {
    fn add_assign(&mut self, more: Self) {
        self.count += more.count;
        self.time += more.time;
        self.is_estimate |= more.is_estimate;
    }
}

/// An amount of messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Traffic {
    fn add_assign(&mut self, more: Self) {
        self.messages += more.messages;
        self.bytes += more.bytes;
    }
}

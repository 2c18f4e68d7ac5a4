//! A rank that Ferry's own mpirun started.

use std::io::{self, IoSlice, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use ferry_control::news::Revocation;
use ferry_control::note::{Note, Watch};
use ferry_control::{ByteBuf, ContactInfo, Hello, MAX_MODEX_ENTRY, Purpose, Reply, Request, Welcome, frame};
use ferry_core::{Error, ProcessName};
use ferry_mca::Params;
use ferry_mca::job::{Job, JobInfo, Runs};
use ferry_sys::crash::{self, Record};
use parking_lot::Mutex;

use crate::{Member, process, singleton};

/// How long an aborting rank waits for mpirun to take note.
const ABORT_PATIENCE: Duration = Duration::from_secs(3);

pub fn join(_: &Params) -> Result<Option<Box<dyn Member>>, Error> {
    let Some(contact) = std::env::var_os(ContactInfo::VARIABLE) else { return Ok(None) };
    let contact: ContactInfo = contact.to_string_lossy().parse()?;
    let (stream, reply) = greet(&contact).map_err(|error| {
        format!(
            "rank {} on {} cannot reach mpirun ({error}); either its job has ended, or it runs in a \
             container that does not share mpirun's network namespace",
            contact.rank,
            process::host_name()
        )
    })?;
    process::flush_output_by_line();
    match reply {
        Reply::Welcome(Welcome {
            job,
            app_number,
            crowded,
            node_map,
            universe,
            parent,
            watch,
            tolerance,
        }) => {
            let name = ProcessName { job, rank: contact.rank };
            tell_of_crash(&stream)?;
            Ok(Some(Box::new(Supervised {
                info: JobInfo { name, app_number: Some(app_number), crowded, node_map },
                contact,
                universe,
                parent,
                watch,
                tolerance,
                pid: std::process::id(),
                stream,
                sending: Mutex::new(()),
                asking: Mutex::new(()),
            })))
        }
        Reply::Taken => singleton::alone().map(Some),
        _ => Err(OUT_OF_TURN.into()),
    }
}

struct Supervised {
    info: JobInfo,
    contact: ContactInfo,
    universe: u32,
    parent: Option<u64>,
    watch: Watch,
    tolerance: Option<u64>,
    /// A child made by `fork` shares the socket, but must not speak for the rank.
    pid: u32,
    stream: UnixStream,
    sending: Mutex<()>,
    /// Held until the reply comes. Other threads can still warn and abort meanwhile.
    asking: Mutex<()>,
}

impl Supervised {
    fn tell(&self, request: &Request) -> io::Result<()> {
        if std::process::id() != self.pid {
            return Err(io::Error::other("this process is a child of the rank"));
        }
        let _turn = self.sending.lock();
        process::send_all(&self.stream, &frame::encode(request)?)
    }

    /// If mpirun is gone, the kernel is already ending this process.
    fn mention(&self, request: &Request) {
        let _ = self.tell(request);
    }

    fn ask(&self, request: &Request) -> Result<Reply, Error> {
        let _turn = self.asking.lock();
        let reply = self.tell(request).and_then(|()| frame::read(&self.stream));
        reply.map_err(|error| format!("lost contact with mpirun: {error}").into())
    }
}

impl Member for Supervised {
    fn contact(&self) -> Option<&ContactInfo> {
        Some(&self.contact)
    }

    fn parent(&self) -> Option<u64> {
        self.parent
    }

    fn watch(&self) -> Watch {
        self.watch
    }

    fn note(&self, note: Note) {
        self.mention(&Request::Note(note));
    }

    fn universe(&self) -> Option<u32> {
        Some(self.universe)
    }

    fn tolerance(&self) -> Option<u64> {
        self.tolerance
    }

    fn revoke(&self, revocation: Revocation) {
        self.mention(&Request::Revoke(revocation));
    }

    fn finishing(&self) {
        self.mention(&Request::Finishing);
    }
}

impl Job for Supervised {
    fn info(&self) -> &JobInfo {
        &self.info
    }

    fn exchange(&self, modex: &[u8], transports: &str) -> Result<Runs, Error> {
        if modex.len() > MAX_MODEX_ENTRY {
            return Err(format!(
                "addresses of {} bytes are over the limit of {MAX_MODEX_ENTRY}",
                modex.len()
            )
            .into());
        }
        match self.ask(&Request::Exchange(ByteBuf::from(modex), transports.into()))? {
            Reply::Exchanged(runs) => Ok(runs),
            _ => Err(OUT_OF_TURN.into()),
        }
    }

    fn modex_entry(&self, rank: u32) -> Result<Vec<u8>, Error> {
        match self.ask(&Request::ModexEntry(rank))? {
            Reply::ModexEntry(Some(modex)) => Ok(modex.into_vec()),
            Reply::ModexEntry(None) => Err(format!("rank {rank} has published no addresses").into()),
            _ => Err(OUT_OF_TURN.into()),
        }
    }

    fn warn(&self, message: &str) {
        if self.tell(&Request::Warn(message.to_owned())).is_err() {
            process::report(&format!("warning: {message}"));
        }
    }

    fn set_active(&self, active: bool) {
        self.mention(&Request::Active(active));
    }

    fn tolerates_failures(&self) -> bool {
        self.tolerance.is_some()
    }

    fn report_loss(&self, process: ProcessName, cause: &str) {
        self.mention(&Request::Unreachable(process.into(), cause.into()));
    }

    fn abort(&self, status: i32, cause: &str) -> ! {
        process::flush_output();
        if self.tell(&Request::Abort { status, cause: cause.to_owned() }).is_ok() {
            // Were this rank to vanish first, its peers' complaints could overtake the real cause.
            let _ = self.stream.set_read_timeout(Some(ABORT_PATIENCE));
            let _ = (&self.stream).read_to_end(&mut Vec::new());
        } else {
            process::report(&format!("rank {} on {}: {cause}", self.contact.rank, process::host_name()));
        }
        process::exit(status)
    }
}

/// A signal handler cannot encode a request, so that is done now, but for the bytes that end it.
fn tell_of_crash(stream: &UnixStream) -> io::Result<()> {
    let mut start = frame::encode(&Request::Crash(ByteBuf::from([0; size_of::<Record>()])))?;
    start.truncate(start.len() - size_of::<Record>());
    let stream = stream.try_clone()?;
    // `SIGPIPE` is blocked in the handler, and if mpirun is gone there is nobody to tell.
    crash::on_crash(move |record| {
        drop((&stream).write_vectored(&[IoSlice::new(&start), IoSlice::new(record)]))
    });
    Ok(())
}

const OUT_OF_TURN: &str = "mpirun answered a question that was not asked";

/// Connects to the mpirun that gave `contact`.
pub fn call(contact: &ContactInfo, purpose: Purpose) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(&contact.socket)?)?;
    process::send_all(
        &stream,
        &frame::encode(&Hello { token: contact.token, rank: contact.rank, purpose })?,
    )?;
    Ok(stream)
}

fn greet(contact: &ContactInfo) -> io::Result<(UnixStream, Reply)> {
    let stream = call(contact, Purpose::Session)?;
    let reply = frame::read(&stream)?;
    Ok((stream, reply))
}

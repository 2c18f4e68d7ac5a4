//! A rank that Ferry's own mpirun started.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::time::Duration;

use ferry_control::note::{Note, Watch};
use ferry_control::{ByteBuf, Hello, MAX_CARD, Reply, Request, Ticket, Welcome, frame};
use ferry_core::Error;
use ferry_core::job::{Job, Placement, ProcessName, Runs};
use ferry_core::mca::Params;
use parking_lot::Mutex;

use crate::roster::Roster;
use crate::{Member, process, singleton};

/// How long an aborting rank waits for mpirun to take note.
const ABORT_PATIENCE: Duration = Duration::from_secs(3);

pub fn join(_: &Params) -> Result<Option<Box<dyn Member>>, Error> {
    let Some(ticket) = std::env::var_os(Ticket::VARIABLE) else { return Ok(None) };
    let ticket: Ticket = ticket.to_string_lossy().parse()?;
    let (stream, reply) = greet(&ticket).map_err(|error| {
        format!(
            "rank {} on {} cannot reach mpirun ({error}); either its job has ended, or it runs in a \
             container that does not share mpirun's network namespace",
            ticket.rank,
            process::host_name()
        )
    })?;
    process::flush_output_by_line();
    match reply {
        Reply::Welcome(Welcome { job, app_number, crowded, layout, universe, parent, watch }) => {
            Ok(Some(Box::new(Supervised {
                name: ProcessName { job, rank: ticket.rank },
                ticket,
                universe,
                parent,
                watch,
                app_number,
                crowded,
                roster: Roster::new(layout),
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
    name: ProcessName,
    ticket: Ticket,
    universe: u32,
    parent: Option<u64>,
    watch: Watch,
    app_number: u32,
    crowded: bool,
    roster: Roster,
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

    fn ask(&self, request: &Request) -> Result<Reply, Error> {
        let _turn = self.asking.lock();
        let reply = self.tell(request).and_then(|()| frame::read(&self.stream));
        reply.map_err(|error| format!("lost contact with mpirun: {error}").into())
    }
}

impl Member for Supervised {
    fn ticket(&self) -> Option<&Ticket> {
        Some(&self.ticket)
    }

    fn parent(&self) -> Option<u64> {
        self.parent
    }

    fn watch(&self) -> Watch {
        self.watch
    }

    fn note(&self, note: Note) {
        // If mpirun is gone, the kernel is already ending this process.
        let _ = self.tell(&Request::Note(note));
    }

    fn universe(&self) -> Option<u32> {
        Some(self.universe)
    }
}

impl Job for Supervised {
    fn name(&self) -> ProcessName {
        self.name
    }

    fn size(&self) -> u32 {
        self.roster.size()
    }

    fn app_number(&self) -> Option<u32> {
        Some(self.app_number)
    }

    fn placement(&self, rank: u32) -> Placement {
        self.roster.placement(rank)
    }

    fn host_name(&self, host: u32) -> &str {
        self.roster.host_name(host)
    }

    fn crowded(&self) -> bool {
        self.crowded
    }

    fn exchange(&self, card: &[u8], transports: &str) -> Result<Runs, Error> {
        if card.len() > MAX_CARD {
            return Err(format!("addresses of {} bytes are over the limit of {MAX_CARD}", card.len()).into());
        }
        match self.ask(&Request::Exchange(ByteBuf::from(card), transports.into()))? {
            Reply::Exchanged(runs) => Ok(runs),
            _ => Err(OUT_OF_TURN.into()),
        }
    }

    fn card(&self, rank: u32) -> Result<Vec<u8>, Error> {
        match self.ask(&Request::Card(rank))? {
            Reply::Card(Some(card)) => Ok(card.into_vec()),
            Reply::Card(None) => Err(format!("rank {rank} has published no addresses").into()),
            _ => Err(OUT_OF_TURN.into()),
        }
    }

    fn warn(&self, message: &str) {
        if self.tell(&Request::Warn(message.to_owned())).is_err() {
            process::report(&format!("warning: {message}"));
        }
    }

    fn set_active(&self, active: bool) {
        // If mpirun is gone, the kernel is already ending this process.
        let _ = self.tell(&Request::Active(active));
    }

    fn abort(&self, status: i32, cause: &str) -> ! {
        process::flush_output();
        if self.tell(&Request::Abort { status, cause: cause.to_owned() }).is_ok() {
            // Were this rank to vanish first, its peers' complaints could overtake the real cause.
            let _ = self.stream.set_read_timeout(Some(ABORT_PATIENCE));
            let _ = (&self.stream).read_to_end(&mut Vec::new());
        } else {
            process::report(&format!("rank {} on {}: {cause}", self.name.rank, process::host_name()));
        }
        process::exit(status)
    }
}

const OUT_OF_TURN: &str = "mpirun answered a question that was not asked";

/// Connects to the mpirun that gave `ticket`, as the rank or only for an `errand`.
pub fn call(ticket: &Ticket, errand: bool) -> io::Result<UnixStream> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(&ticket.socket)?)?;
    process::send_all(&stream, &frame::encode(&Hello { token: ticket.token, rank: ticket.rank, errand })?)?;
    Ok(stream)
}

fn greet(ticket: &Ticket) -> io::Result<(UnixStream, Reply)> {
    let stream = call(ticket, false)?;
    let reply = frame::read(&stream)?;
    Ok((stream, reply))
}

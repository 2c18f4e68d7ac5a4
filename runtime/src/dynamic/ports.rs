//! Connecting groups that are already running.

use std::os::fd::BorrowedFd;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ferry_core::Param;
use ferry_port::{Channel, LivenessMonitor, Port};
use rustix::net::SocketType;

use super::{Dynamic, joined, rooted};
use crate::comm::{Comm, Team};
use crate::error::{Error, ErrorClass, Result, bail};
use crate::handle::Handle;
use crate::info::Info;

pub(super) const CONNECT_TIMEOUT: Param = Param::integer(
    c"mpi_connect_timeout",
    c"180",
    c"Seconds that MPI_Comm_connect waits for the port's owner to accept, unless its info has a timeout",
)
.within(0, i32::MAX as i64);

impl Dynamic {
    /// `MPI_Open_port`.
    pub fn open_port(&self, info: &Info) -> Result<String> {
        self.engine.mca()?;
        let port = Port::open(hint(info, "ip_address")?, hint(info, "ip_port")?.unwrap_or(0));
        let port = port.map_err(|error| Error::new(ErrorClass::Port, error))?;
        let name = port.name().to_owned();
        self.ports.borrow_mut().insert(name.clone(), Arc::new(port));
        Ok(name)
    }

    /// `MPI_Close_port`.
    pub fn close_port(&self, name: &str) -> Result<()> {
        self.ports.borrow_mut().remove(name).map(drop).ok_or_else(|| not_open(name))
    }

    /// `MPI_Comm_accept`. `port` is asked only at the root, for its name and the info.
    pub fn accept(
        &self,
        comm: &Comm,
        root: i32,
        port: impl FnOnce() -> Result<(String, Info)>,
    ) -> Result<Handle<Comm>> {
        self.link(comm, root, || {
            let (name, _) = port()?;
            let port = self.ports.borrow().get(&name).cloned().ok_or_else(|| not_open(&name))?;
            self.aside(ErrorClass::Port, || port.accept())
        })
    }

    /// `MPI_Comm_connect`, likewise.
    pub fn connect(
        &self,
        comm: &Comm,
        root: i32,
        port: impl FnOnce() -> Result<(String, Info)>,
    ) -> Result<Handle<Comm>> {
        self.link(comm, root, || {
            let (name, info) = port()?;
            let usual = Duration::from_secs(self.engine.setting(&CONNECT_TIMEOUT)?.number as u64);
            let limit = time_limit(&info)?.unwrap_or(usual);
            self.aside(ErrorClass::Port, || ferry_port::connect(&name, limit))
        })
    }

    /// `MPI_Comm_join`.
    pub fn join(&self, socket: BorrowedFd<'_>) -> Result<Handle<Comm>> {
        if rustix::net::sockopt::socket_type(socket) != Ok(SocketType::STREAM) {
            bail!(Arg, "the descriptor is not a stream socket");
        }
        let comm = self.comms.get(Comm::SELF)?;
        let team = comm.team()?;
        let channel = self.aside(ErrorClass::Other, || Channel::join(socket.try_clone_to_owned()?))?;
        let mut channel = Ok(Some(channel));
        let mut made = self.meet_over(&comm, &team, 0, ErrorClass::Other, &mut channel)?;
        let mut channel = channel?.expect("it is only lent");
        // The socket is the user's again after this.
        match self.aside(ErrorClass::Other, || channel.duplicate())? {
            Ok(channel) => self.watch_over(&mut made, channel)?,
            Err(why) => self.engine.job()?.warn(&format!(
                "MPI_Comm_join cannot make a connection over which to notice the other job's death: {why}"
            )),
        }
        made.into_handle()
    }

    /// Connects a group whose root gets its channel from `open`.
    fn link(&self, comm: &Comm, root: i32, open: impl FnOnce() -> Result<Channel>) -> Result<Handle<Comm>> {
        let team = rooted(comm, root)?;
        let mut channel = (comm.rank() == root).then(open).transpose();
        let mut made = self.meet_over(comm, &team, root, ErrorClass::Port, &mut channel)?;
        if let Some(channel) = channel? {
            self.watch_over(&mut made, channel)?;
        }
        made.into_handle()
    }

    /// Ends the job if `channel`, which leads to the other root of `comm`, is lost while `comm` is in use.
    /// A job that tolerates failures hears of them from its launcher instead.
    fn watch_over(&self, comm: &mut Comm, channel: Channel) -> Result<()> {
        if self.engine.tolerates_failures() {
            return Ok(());
        }
        let directory = self.engine.directory()?;
        let host = directory.host_name(comm.remote_group()?.member(0)?);
        let on_loss = move |error| {
            directory
                .fail(&format!("the group on {host} that it is connected to has died or is cut off: {error}"))
        };
        let liveness =
            LivenessMonitor::watch(channel, on_loss).map_err(|error| Error::new(ErrorClass::Other, error))?;
        let monitors = &mut *self.monitors.borrow_mut();
        monitors.retain(|liveness| liveness.strong_count() != 0);
        monitors.push(Rc::downgrade(comm.liveness.insert(Rc::new(liveness))));
        Ok(())
    }

    /// Only the root has a `channel`, or the reason why it has none.
    fn meet_over(
        &self,
        comm: &Comm,
        team: &Team,
        root: i32,
        class: ErrorClass,
        channel: &mut Result<Option<Channel>>,
    ) -> Result<Comm> {
        let met = team.handshake(root, class, |offer, _| {
            let channel =
                channel.as_mut().map_err(|error| error.clone())?.as_mut().expect("only the root swaps");
            self.aside(class, || channel.swap(&offer))
        })?;
        Ok(joined(comm, met))
    }
}

/// The info key `timeout`, in seconds.
pub(super) fn time_limit(info: &Info) -> Result<Option<Duration>> {
    match hint::<f64>(info, "timeout")? {
        None => Ok(None),
        Some(seconds @ 0.0..=1e9) => Ok(Some(Duration::from_secs_f64(seconds))),
        Some(seconds) => bail!(InfoValue, "the timeout is {seconds}, and must be from 0 to 1e9 seconds"),
    }
}

fn hint<T: FromStr<Err: std::fmt::Display>>(info: &Info, key: &str) -> Result<Option<T>> {
    let parse = |text: &str| {
        text.parse()
            .map_err(|error| Error::new(ErrorClass::InfoValue, format_args!("{key} = \"{text}\": {error}")))
    };
    info.text(key).map(parse).transpose()
}

fn not_open(name: &str) -> Error {
    Error::new(ErrorClass::Port, format_args!("this process has no open port named {name:?}"))
}

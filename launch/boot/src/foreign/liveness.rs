//! Ends the job when a rank dies, which `srun` does only if it is given `-K`.
//!
//! The ranks form a ring, in which those of a host are neighbours. Each keeps a connection to the next, on
//! which nothing is said but whether MPI is in use, and which the kernel closes when either dies.

use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use ferry_control::params::{BOOT_TIMEOUT, KILL_GRACE};
use ferry_core::net::PortRange;
use ferry_core::{Error, Param};
use ferry_mca::{NodeMap, Params};
use ferry_port::{Channel, LivenessMonitor, Port};
use ferry_sys::EventFd;

use super::{LINK, Launcher};
use crate::process;

/// The transport's, which a firewall lets through.
const PORTS: [Param; 2] =
    [Param::integer(c"btl_tcp_port_min_v4", c"0", c""), Param::integer(c"btl_tcp_port_range_v4", c"0", c"")];

/// How long a neighbour may take to answer, when every rank has only just left a fence.
const PATIENCE: Duration = Duration::from_secs(20);

static MONITORS: OnceLock<Vec<LivenessMonitor>> = OnceLock::new();

/// Runs the ranks' first `meeting`. One that has died before it shows only by staying away.
pub fn within_limit<T>(
    launcher: &dyn Launcher,
    params: &Params,
    meeting: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let seconds = params.get(&BOOT_TIMEOUT)?.number.unsigned_abs();
    let (waiting, met) = mpsc::channel::<()>();
    let watch = move || {
        if seconds > 0 && met.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout) {
            let name = BOOT_TIMEOUT.name();
            process::report(&format!(
                "a rank has not called MPI_Init within {seconds} s; if it is only slow, raise {name}"
            ));
            launcher.abort(1);
            process::exit(1);
        }
    };
    std::thread::scope(|scope| {
        let _waiting = waiting;
        ferry_sys::with_signals_blocked(|| scope.spawn(watch));
        meeting()
    })
}

/// Joins the ring. Every rank takes part, and returns what keeps it from watching its neighbour, if anything.
pub fn join(
    launcher: &dyn Launcher,
    rank: u32,
    node_map: &NodeMap,
    params: &Params,
) -> Result<Option<Error>, Error> {
    let mut ring: Vec<_> = node_map.hosts().zip(0..).collect();
    ring.sort_unstable();
    let place = ring.iter().position(|&(_, member)| member == rank).unwrap_or_default();
    let [previous, next] = [ring.len() - 1, 1].map(|step| ring[(place + step) % ring.len()]);

    let port = if previous.0 == ring[place].0 {
        Port::open(Some(Ipv4Addr::LOCALHOST.into()), 0)
    } else {
        open_port(params)
    };
    launcher.put("port", port.as_ref().map_or("", Port::name).as_bytes())?;
    launcher.fence()?;
    let done = EventFd::new()?;
    let (accepted, connected) = std::thread::scope(|scope| {
        let accept = || port.as_ref().ok()?.accept_until(Some(done.as_fd())).ok();
        let accepting = ferry_sys::with_signals_blocked(|| scope.spawn(accept));
        let connect = |name: Vec<u8>| ferry_port::connect(&String::from_utf8_lossy(&name), PATIENCE);
        let connected = launcher.get(next.1, "port").and_then(connect);
        let fenced = launcher.fence();
        done.notify();
        fenced.map(|()| (accepting.join().ok().flatten(), connected))
    })?;

    // A launcher that ends the job itself gets time to do so, and of a rank's two neighbours only one need speak.
    let grace = Duration::from_secs(params.get(&KILL_GRACE)?.number.unsigned_abs());
    let watch = |channel: Channel, (host, neighbour): (u32, u32), delay: Duration| {
        let news = format!("rank {neighbour} on {} has died, so the job is ending", node_map.host_name(host));
        LivenessMonitor::watch(channel, move |_| {
            std::thread::sleep(delay);
            process::report(&news);
            LINK.get().inspect(|link| link.launcher.abort(1));
            process::exit(1)
        })
    };
    let mut monitors =
        Vec::from_iter(accepted.map(|it| watch(it, previous, grace + Duration::from_secs(1))).transpose()?);
    let problem =
        connected.and_then(|channel| Ok(watch(channel, next, grace)?)).map(|it| monitors.push(it)).err();
    MONITORS.get_or_init(|| monitors);
    process::in_forked_child(close_all);
    Ok(port.err().or(problem))
}

/// Tells the neighbours whether this rank's end would leave them waiting.
pub fn set_active(active: bool) {
    MONITORS.get().into_iter().flatten().for_each(|monitor| monitor.set_needed(active));
}

fn open_port(params: &Params) -> Result<Port, Error> {
    let [first, count] =
        [params.get(&PORTS[0])?.number.try_into()?, params.get(&PORTS[1])?.number.try_into()?];
    let open = |number| {
        Port::open(None, number).map_err(|error| std::io::Error::new(std::io::ErrorKind::AddrInUse, error))
    };
    Ok(PortRange::new(first, count).bind(0, open)?)
}

/// A child that outlived the rank would keep its connections open.
extern "C" fn close_all() {
    MONITORS.get().into_iter().flatten().for_each(|monitor| process::disconnect(monitor.as_fd().as_raw_fd()));
}

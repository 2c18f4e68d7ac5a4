//! The task that a step runs on each node: a daemon that listens for the links of all of mpirun's jobs.
//!
//! A step's tasks share one standard input, so it cannot carry a link to each. Its end tells them to go.

use std::ffi::OsString;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};

use anyhow::{Context, Result, bail, ensure};
use ferry_control::VERSION;
use ferry_core::net::PortRange;

use crate::tree::{Secret, daemon, envelope};

/// The argument that makes mpirun such a task.
pub const FLAG: &str = "--slurm-daemon";

/// Starts an [`Announcement`], and is followed by the version. No version may change this.
const ANNOUNCEMENT: &str = "ferry listens ";

/// The line in which a task tells mpirun how to reach it.
pub struct Announcement {
    pub node: String,
    pub address: SocketAddr,
    /// The secret of its links, sealed, since Slurm sends output in clear.
    pub envelope: String,
}

/// `arguments` are mpirun's public key, the first port that may be used, and how many.
pub async fn run(arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let arguments: Vec<_> = arguments.map(|word| word.to_string_lossy().into_owned()).collect();
    let [key, first, count] = &arguments[..] else { bail!("{FLAG} is for mpirun's own use") };
    let variable = |name: &'static str| std::env::var(name).context(name);
    let node = variable("SLURMD_NODENAME")?;
    let ip = address_towards(variable("SLURM_LAUNCH_NODE_IPADDR")?.parse()?)?;
    let ports = PortRange::new(first.parse()?, count.parse()?);
    let listener = ports.bind(0, |port| TcpListener::bind((ip, port)));
    let listener = listener.with_context(|| format!("{node} cannot listen on {ip}"))?;
    let secret = Secret::new()?;
    let envelope = envelope::seal(&secret, key)?;
    println!("{}", Announcement { node, address: listener.local_addr()?, envelope });
    daemon::listen(listener, secret).await
}

/// This host's address on the network by which Slurm reaches `srun`.
fn address_towards(srun: IpAddr) -> Result<IpAddr> {
    let srun = srun.to_canonical();
    let any: IpAddr =
        if srun.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    // This chooses a route, and sends nothing.
    socket.connect((srun, 9)).with_context(|| format!("there is no route to mpirun's host, {srun}"))?;
    Ok(socket.local_addr()?.ip())
}

impl Announcement {
    /// Returns `None` for any other line, such as a prolog's.
    pub fn parse(line: &str) -> Result<Option<Self>> {
        let Some((_, words)) = line.split_once(ANNOUNCEMENT) else { return Ok(None) };
        let [version, node, rest @ ..] = &words.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        ensure!(*version == VERSION, "host {node} has Ferry {version}, but this host has {VERSION}");
        let [address, envelope] = rest else { return Ok(None) };
        Ok(Some(Self { node: node.to_string(), address: address.parse()?, envelope: envelope.to_string() }))
    }
}

impl fmt::Display for Announcement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{ANNOUNCEMENT}{VERSION} {} {} {}", self.node, self.address, self.envelope)
    }
}

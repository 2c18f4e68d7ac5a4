//! mpirun's deputy on another host. It speaks to its parent on its standard streams.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Result, ensure};
use ferry_control::VERSION;
use libc::{SIGCONT, SIGSTOP, SIGTERM};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::channel::{self, Closed, Secret, Side};
use super::{GREETING, Node, Subtree, To, link};
use crate::message::Order;

/// Serves until the parent hangs up or falls silent. The ranks end with this process.
pub async fn run() -> Result<u8> {
    ensure!(
        !io::stdin().is_terminal(),
        "a daemon is started by mpirun, through an agent that gives it no terminal"
    );
    // They may be sockets or a terminal rather than pipes; any of these can be polled.
    let own = |stream: &dyn AsFd| {
        fcntl_setfl(stream, fcntl_getfl(stream)? | OFlags::NONBLOCK)?;
        stream.as_fd().try_clone_to_owned()
    };
    let mut input = BufReader::new(pipe::Receiver::from_owned_fd_unchecked(own(&io::stdin())?)?);
    let mut output = pipe::Sender::from_owned_fd_unchecked(own(&io::stdout())?)?;
    output.write_all(format!("\n{GREETING}{VERSION}\n").as_bytes()).await?;

    let mut secret = vec![0; Secret::HEX_LENGTH];
    match std::env::var_os(Secret::VARIABLE) {
        Some(given) => secret = given.into_vec(),
        None => drop(input.read_exact(&mut secret).await?),
    }
    let (mut receiver, sender) =
        channel::open(input, output, &Secret::from_hex(&secret)?, Side::Daemon).await?;
    let subtree: Subtree = receiver.receive().await?;
    let (host, limit, grace) = (subtree.first, subtree.settings.timeout, subtree.settings.grace);

    // A scheduler sends its signals to every process of a job, and they are meant for the ranks.
    let _ignored = (signal(SignalKind::user_defined1())?, signal(SignalKind::user_defined2())?);
    let mut terminate = signal(SignalKind::terminate())?;
    let (reports, mut outgoing) = mpsc::unbounded_channel();
    let node = RefCell::new(Node::new(subtree, reports));
    let terminated = async {
        terminate.recv().await;
        node.borrow_mut().send(To::Host(host), Order::Stop(SIGTERM));
        tokio::time::sleep(grace).await;
    };

    // mpirun falls silent while the user has the job suspended.
    let suspended = Cell::new(false);
    let obey = |(to, order)| {
        if let Order::Signal(signal @ (SIGSTOP | SIGCONT)) = order {
            suspended.set(signal == SIGSTOP);
        }
        node.borrow_mut().send(to, order);
    };
    let result = tokio::select! {
        result = link::run((receiver, sender), &mut outgoing, obey, limit, &suspended) => result,
        () = terminated => Err(anyhow::anyhow!("the daemon was told to end")),
    };
    node.into_inner().close().await;
    match result {
        Err(error) if !error.is::<Closed>() => Err(error),
        _ => Ok(0),
    }
}

//! mpirun's deputy on another host. It speaks to its parent on its standard streams, or on a socket.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal};
use std::net;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ferry_control::VERSION;
use libc::{SIGCONT, SIGSTOP, SIGTERM};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::channel::{self, Closed, Receiver, Secret, Sender, Side};
use super::{GREETING, Node, Subtree, To, link};
use crate::message::Order;

/// How long whoever connects has to prove that it knows the secret.
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(60);

/// Serves the parent that is at the other end of the standard streams.
pub async fn run() -> Result<u8> {
    let mut input = BufReader::new(standard_input()?);
    let mut output = pipe::Sender::from_owned_fd_unchecked(pollable(&io::stdout())?)?;
    greet(&mut output).await?;
    let secret = take_secret(&mut input).await?;
    let (mut receiver, sender) = channel::open(input, output, &secret, Side::Daemon).await?;
    let subtree = receiver.receive().await?;
    let _ignored = ignore_user_signals()?;
    serve((receiver, sender), subtree).await.map(|()| 0)
}

/// The secret from this process's environment, or else from the start of `input`.
pub async fn take_secret(input: &mut (impl AsyncRead + Unpin)) -> Result<Secret> {
    let mut secret = vec![0; Secret::HEX_LENGTH];
    match std::env::var_os(Secret::VARIABLE) {
        Some(given) => secret = given.into_vec(),
        None => drop(input.read_exact(&mut secret).await.context("the daemon's secret did not arrive")?),
    }
    Secret::from_hex(&secret)
}

/// Serves each parent that connects, until standard input ends.
pub async fn listen(listener: net::TcpListener, secret: Secret) -> Result<u8> {
    listener.set_nonblocking(true)?;
    let (listener, mut input) = (TcpListener::from_std(listener)?, standard_input()?);
    let (_ignored, mut terminate) = (ignore_user_signals()?, signal(SignalKind::terminate())?);
    let mut links = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(links.spawn_local(answer(stream, secret.clone()))),
                // Descriptors have run out; some will come back.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
            // A parent reports the loss of its link, and a stranger's failure concerns nobody.
            Some(_) = links.join_next() => {}
            _ = input.read_u8() => return Ok(0),
            _ = terminate.recv() => break,
        }
    }
    links.join_all().await;
    Ok(0)
}

/// Serves the parent that is at the other end of `stream`.
pub async fn answer(stream: TcpStream, secret: Secret) -> Result<()> {
    stream.set_nodelay(true)?;
    let (input, mut output) = stream.into_split();
    let open = async {
        greet(&mut output).await?;
        let (mut receiver, sender) =
            channel::open(BufReader::new(input), output, &secret, Side::Daemon).await?;
        let subtree = receiver.receive().await?;
        anyhow::Ok(((receiver, sender), subtree))
    };
    let (channel, subtree) = timeout(HANDSHAKE_PATIENCE, open).await??;
    serve(channel, subtree).await
}

/// Serves one job, until the parent hangs up or falls silent. The ranks end with the link.
async fn serve(
    channel: (Receiver<impl AsyncRead + Unpin>, Sender<impl AsyncWrite + Unpin>),
    mut subtree: Subtree,
) -> Result<()> {
    let (host, limit, grace) = (subtree.first, subtree.settings.timeout, subtree.settings.grace);
    let patience = if subtree.settings.tolerance.is_some() { link::LEASE } else { link::HEARTBEATS };
    let mut terminate = signal(SignalKind::terminate())?;
    let (reports, mut outgoing) = mpsc::unbounded_channel();
    let mut node = Node::new(host, subtree.hosts[0].name.clone(), reports);
    // That is the way to this process.
    subtree.hosts[0].contact = None;
    node.branch_out(&subtree);
    let node = RefCell::new(node);
    let terminated = async {
        terminate.recv().await;
        node.borrow_mut().send(To::Host(host), Order::Stop(SIGTERM));
        sleep(grace).await;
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
        result = link::run(channel, &mut outgoing, obey, (limit, patience), &suspended) => result,
        () = terminated => Err(anyhow::anyhow!("the daemon was told to end")),
    };
    node.into_inner().close().await;
    match result {
        Err(error) if !error.is::<Closed>() => Err(error),
        _ => Ok(()),
    }
}

async fn greet(output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    output.write_all(format!("\n{GREETING}{VERSION}\n").as_bytes()).await
}

/// A scheduler sends its signals to every process of a job, and they are meant for the ranks.
pub fn ignore_user_signals() -> io::Result<[Signal; 2]> {
    Ok([signal(SignalKind::user_defined1())?, signal(SignalKind::user_defined2())?])
}

pub fn standard_input() -> Result<pipe::Receiver> {
    ensure!(
        !io::stdin().is_terminal(),
        "a daemon is started by mpirun, through an agent that gives it no terminal"
    );
    Ok(pipe::Receiver::from_owned_fd_unchecked(pollable(&io::stdin())?)?)
}

/// A standard stream may be a socket or a terminal rather than a pipe; any of these can be polled.
fn pollable(stream: &dyn AsFd) -> io::Result<OwnedFd> {
    fcntl_setfl(stream, fcntl_getfl(stream)? | OFlags::NONBLOCK)?;
    stream.as_fd().try_clone_to_owned()
}

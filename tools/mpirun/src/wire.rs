//! Control messages on asynchronous streams.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, SocketAddr};
use std::time::Duration;

use ferry_control::frame;
use ferry_control::launcher_request::{Answer, LauncherRequest};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::UCred;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;

/// The longest [`Hello`](ferry_control::Hello).
pub const MAX_HELLO: usize = 64;

/// Reads one message of at most `limit` bytes.
pub async fn read<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<T> {
    let mut header = frame::Header::default();
    stream.read_exact(&mut header).await?;
    let mut body = vec![0; frame::length(header, limit)?];
    stream.read_exact(&mut body).await?;
    frame::decode(&body)
}

/// Reads a launcher request, has `run` start it, and writes its answer.
pub async fn serve_request(
    mut stream: UnixStream,
    run: impl FnOnce(LauncherRequest, oneshot::Sender<Answer>),
) {
    let Ok(request) = read(&mut stream, frame::MAX_LENGTH).await else { return };
    let (requester, answer) = oneshot::channel();
    run(request, requester);
    if let Ok(Ok(frame)) = answer.await.map(|answer| frame::encode(&answer)) {
        // A process that has gone needs no answer.
        let _ = stream.write_all(&frame).await;
    }
}

/// A socket with a random name. An abstract one leaves no file behind, and needs no descriptor to
/// survive a wrapper.
pub fn listen() -> io::Result<(String, UnixListener)> {
    let name = format!("ferry-{:016x}", u64::from_ne_bytes(ferry_sys::random()?));
    let listener = net::UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    listener.set_nonblocking(true)?;
    Ok((name, UnixListener::from_std(listener)?))
}

/// The next connection, and who made it.
pub async fn accept(listener: &UnixListener) -> (UnixStream, UCred) {
    loop {
        match listener.accept().await.and_then(|(stream, _)| Ok((stream.peer_cred()?, stream))) {
            Ok((peer, stream)) => return (stream, peer),
            // Descriptors have run out; some will come back.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

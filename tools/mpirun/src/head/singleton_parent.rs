//! The link to a process that had no mpirun, and has started this one for its launcher requests.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net;

use anyhow::{Context, Result};
use ferry_control::{ContactInfo, Hello, frame};
use rustix::process::geteuid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_local;

use super::Event;
use crate::wire::{self, MAX_HELLO};

/// Gives the singleton parent its contact information, and turns its launcher requests and its end into `events`.
pub async fn serve(events: UnboundedSender<Event>) -> Result<()> {
    let link = net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    link.local_addr().context("this flag is for the library, which starts mpirun when it needs one")?;
    link.set_nonblocking(true)?;
    let mut link = UnixStream::from_std(link)?;
    let ((socket, listener), token) = (wire::listen()?, u128::from_ne_bytes(ferry_sys::random()?));
    link.write_all(&frame::encode(&ContactInfo { socket, token, rank: 0 }.to_string())?).await?;
    spawn_local(async move {
        let finalized = tokio::select! {
            goodbye = link.read_u8() => goodbye.is_ok(),
            () = accept(listener, token, &events) => false,
        };
        let _ = events.send(Event::SingletonParentLeft { finalized });
    });
    Ok(())
}

async fn accept(listener: UnixListener, token: u128, events: &UnboundedSender<Event>) {
    loop {
        let (mut stream, peer) = wire::accept(&listener).await;
        if peer.uid() != geteuid().as_raw() {
            continue;
        }
        let events = events.clone();
        spawn_local(async move {
            if wire::read::<Hello>(&mut stream, MAX_HELLO).await.is_ok_and(|hello| hello.token == token) {
                wire::serve_request(stream, |request, requester| {
                    drop(events.send(Event::LauncherRequest(request, requester)))
                })
                .await;
            }
        });
    }
}

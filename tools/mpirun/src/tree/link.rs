//! Keeps messages flowing both ways on a channel, and notices when the other end falls silent.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::channel::{Receiver, Sender};

/// How many signs of life an idle link carries within the time limit.
pub const HEARTBEATS: u32 = 8;

/// How many of them a daemon may miss in a job that tolerates failures. Either end may begin to count up to one early or
/// late, so a daemon that is cut off has killed its ranks before its parent says that they have failed.
pub const LEASE: u32 = HEARTBEATS - 3;

/// Runs until `outgoing` is closed, or fails. It fails once it has missed so many signs of life as its
/// `patience`, but while `excused` is set, silence is no failure.
///
/// Signs of life come from the supervisors and not from the ranks, so a rank may compute for ever.
pub async fn run<In: DeserializeOwned, Out: Serialize>(
    (mut receiver, mut sender): (Receiver<impl AsyncRead + Unpin>, Sender<impl AsyncWrite + Unpin>),
    outgoing: &mut UnboundedReceiver<Out>,
    mut deliver: impl FnMut(In),
    (limit, patience): (Duration, u32),
    excused: &Cell<bool>,
) -> Result<()> {
    let (period, heard) = (limit / HEARTBEATS, receiver.heard.clone());
    let receive = async {
        loop {
            receiver.receive::<Option<In>>().await?.into_iter().for_each(&mut deliver);
        }
    };
    let send = async {
        loop {
            match timeout(period, outgoing.recv()).await {
                Ok(None) => return Ok(()),
                message => sender.send(&message.ok().flatten()).await?,
            }
        }
    };
    // Counting periods rather than reading the clock forgives the time that this process was stopped.
    let watch = async {
        let mut silent = 0;
        while silent < patience {
            sleep(period).await;
            silent = if heard.take() || excused.get() { 0 } else { silent + 1 };
        }
        bail!("it has been silent for {} s", (limit * patience / HEARTBEATS).as_secs())
    };
    tokio::select! {
        result = receive => result,
        result = send => result,
        result = watch => result,
    }
}

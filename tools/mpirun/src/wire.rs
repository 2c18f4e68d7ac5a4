//! Control messages on asynchronous streams.

use std::io;

use ferry_control::frame;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

/// Reads one message of at most `limit` bytes.
pub async fn read<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<T> {
    let mut header = frame::Header::default();
    stream.read_exact(&mut header).await?;
    let mut body = vec![0; frame::length(header, limit)?];
    stream.read_exact(&mut body).await?;
    frame::decode(&body)
}

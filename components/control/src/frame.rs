//! A message on a byte stream: its length in four little-endian bytes, then its postcard encoding.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The bytes that precede a message.
pub type Header = [u8; 4];

/// The longest message. The largest in practice is the layout of a job, at up to 4 bytes a rank.
pub const MAX_LENGTH: usize = 64 << 20;

/// Encodes `message` with its header.
pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, Header::default().to_vec()).map_err(invalid)?;
    let (header, body) = frame.split_at_mut(size_of::<Header>());
    header.copy_from_slice(&(within(body.len(), MAX_LENGTH)? as u32).to_le_bytes());
    Ok(frame)
}

/// The length of the message that follows `header`, if it is no more than `limit`.
pub fn length(header: Header, limit: usize) -> io::Result<usize> {
    within(u32::from_le_bytes(header) as usize, limit)
}

/// Decodes the bytes that followed a header.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(invalid)
}

/// Reads one message from a blocking stream.
pub fn read<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut header = Header::default();
    stream.read_exact(&mut header)?;
    let mut body = vec![0; length(header, MAX_LENGTH)?];
    stream.read_exact(&mut body)?;
    decode(&body)
}

fn within(length: usize, limit: usize) -> io::Result<usize> {
    if length > limit {
        return Err(invalid(format!("a control message of {length} bytes is over the limit of {limit}")));
    }
    Ok(length)
}

fn invalid(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

//! The files that users write: of parameters, hosts and ranks.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A line that cannot be read as text.
#[derive(Debug, thiserror::Error)]
#[error("the line is not valid UTF-8; save the file in that encoding")]
pub struct NotText;

/// Reads a file of at most `limit` bytes, so that a wrong path such as a device's is soon refused.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// Each line with its number. A line may end with LF, CRLF or CR.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, Result<&str, NotText>)> {
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let lines = lines.flat_map(|line| line.split(|&byte| byte == b'\r'));
    // UTF-16 without its mark would pass for UTF-8, but for its zeros.
    let text = |line| str::from_utf8(line).ok().filter(|line| !line.contains('\0')).ok_or(NotText);
    (1..).zip(lines.map(move |line| text(line).map(|line| line.trim_start_matches('\u{feff}'))))
}

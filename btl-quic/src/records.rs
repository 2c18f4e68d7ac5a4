//! The ordered stream's format: records, each after a little-endian 32-bit word with its kind in
//! the top byte and its length below.

use bytes::{BufMut, BytesMut};

use crate::modex::Token;

/// The most that still leaves with one system call.
pub const MAX_FRAME: usize = 63 << 10;
const PREFIX: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// The first record: the token that the receiver published.
    Hello(Token),
    Frame(&'a [u8]),
    /// Asks for a stream that holds `token` and then the first `len` bytes of an offer.
    Pull {
        offer: u64,
        len: u64,
        token: u64,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

/// Cuts a stream into records. Only one that spans two chunks is copied.
#[derive(Default)]
pub struct Reader {
    partial: Vec<u8>,
}

impl<'a> Record<'a> {
    /// Appends the record. The caller then appends `more` bytes of a frame.
    pub fn write(self, more: usize, out: &mut BytesMut) {
        let mut write = |kind: u32, body: &[u8]| {
            out.put_u32_le(kind << 24 | (body.len() + more) as u32);
            out.extend_from_slice(body);
        };
        match self {
            Self::Frame(frame) => write(0, frame),
            Self::Hello(token) => write(1, &token),
            Self::Pull { offer, len, token } => {
                write(2, [offer, len, token].map(u64::to_le_bytes).as_flattened())
            }
        }
    }

    fn parse(record: &'a [u8]) -> Result<Self, Malformed> {
        let body = &record[PREFIX..];
        match (record[PREFIX - 1], body.as_chunks()) {
            (0, _) => Ok(Self::Frame(body)),
            (1, _) => body.try_into().map(Self::Hello).map_err(|_| Malformed),
            (2, (&[offer, len, token], [])) => {
                let [offer, len, token] = [offer, len, token].map(u64::from_le_bytes);
                Ok(Self::Pull { offer, len, token })
            }
            _ => Err(Malformed),
        }
    }
}

impl Reader {
    /// Hands each record that `chunk` completes to `take`.
    pub fn feed(
        &mut self,
        mut chunk: &[u8],
        mut take: impl FnMut(Record<'_>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        while !chunk.is_empty() {
            if self.partial.is_empty()
                && let Some(record) = chunk.split_off(..wanted(chunk)?)
            {
                take(Record::parse(record)?)?;
                continue;
            }
            let (part, rest) = chunk.split_at(chunk.len().min(wanted(&self.partial)? - self.partial.len()));
            self.partial.extend_from_slice(part);
            chunk = rest;
            if self.partial.len() == wanted(&self.partial)? {
                take(Record::parse(&self.partial)?)?;
                self.partial.clear();
            }
        }
        Ok(())
    }
}

/// The length of the record that `start` begins, or of a prefix while that is incomplete.
fn wanted(start: &[u8]) -> Result<usize, Malformed> {
    let len = start.first_chunk().map_or(0, |&prefix| u32::from_le_bytes(prefix) as usize & 0xff_ffff);
    if len <= MAX_FRAME { Ok(PREFIX + len) } else { Err(Malformed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_survive_every_chunk_size() {
        let records = [
            Record::Hello([7; 16]),
            Record::Frame(&[]),
            Record::Pull { offer: 1, len: 2, token: 3 },
            Record::Frame(&[9; 41]),
        ];
        let mut stream = BytesMut::new();
        records.iter().for_each(|record| record.write(0, &mut stream));
        for size in 1..=stream.len() {
            let (mut reader, mut expected) = (Reader::default(), records.iter());
            for chunk in stream.chunks(size) {
                let check =
                    |record: Record<'_>| (Some(&record) == expected.next()).then_some(()).ok_or(Malformed);
                assert_eq!(reader.feed(chunk, check), Ok(()));
            }
            assert_eq!(expected.next(), None);
        }
    }

    #[test]
    fn junk_gives_the_same_records_however_it_is_cut() {
        fastrand::seed(1);
        for _ in 0..4000 {
            let byte = || fastrand::choice([0, 0, 0, 0, 0, 0, 1, 2, 16, 24, 255]).unwrap();
            let stream = Vec::from_iter(std::iter::repeat_with(byte).take(fastrand::usize(1..80)));
            let read = |size| {
                let (mut reader, mut written) = (Reader::default(), BytesMut::new());
                let mut take = |record: Record<'_>| {
                    record.write(0, &mut written);
                    Ok(())
                };
                (stream.chunks(size).try_for_each(|chunk| reader.feed(chunk, &mut take)), written)
            };
            let whole = read(stream.len());
            assert!(stream.starts_with(&whole.1));
            assert_eq!(whole, read(fastrand::usize(1..9)));
        }
    }

    #[test]
    fn bad_lengths_and_kinds_are_refused() {
        for stream in [&[0xff, 0xff, 0xff, 0][..], &[0, 0, 0, 3], &[1, 0, 0, 1, 0], &[0, 0, 0, 2]] {
            assert_eq!(Reader::default().feed(stream, |_| Ok(())), Err(Malformed));
        }
    }
}

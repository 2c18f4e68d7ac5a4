//! A message on a byte stream: its length in four little-endian bytes, then its postcard encoding.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The bytes that precede a message.
pub type Header = [u8; 4];

/// The longest message. The largest in practice is the node map of a job, at up to 4 bytes a rank.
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{NodeMap, Reply, Request};

    #[test]
    fn a_length_over_the_limit_is_refused_before_the_body_is_read() {
        let endless = (MAX_LENGTH as u32 + 1).to_le_bytes();
        let error = read::<Request>(endless.chain(io::repeat(0))).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn a_message_is_read_whole_or_not_at_all(status: i32, cause: String, cut: prop::sample::Index) {
            let request = Request::Abort { status, cause };
            let frame = encode(&request).unwrap();
            prop_assert_eq!(read::<Request>(&frame[..]).unwrap(), request);
            prop_assert!(read::<Request>(&frame[..cut.index(frame.len())]).is_err());
        }

        #[test]
        fn junk_never_decodes_to_more_than_it_holds(variant in 0u8..6, rest: Vec<u8>) {
            let body = [vec![variant], rest].concat();
            let request = decode::<Request>(&body).and_then(|request| encode(&request));
            let reply = decode::<Reply>(&body).and_then(|reply| encode(&reply));
            for encoded in [request, reply].into_iter().flatten() {
                prop_assert!(encoded.len() <= size_of::<Header>() + body.len());
            }
        }

        #[test]
        fn a_node_map_keeps_every_ranks_host(hosts in prop::collection::vec(0u32..3, 1..200)) {
            let node_map: NodeMap = read(&encode(&NodeMap::new(Vec::new(), &hosts)).unwrap()[..]).unwrap();
            prop_assert_eq!(node_map.size() as usize, hosts.len());
            prop_assert!(node_map.hosts().eq(hosts));
        }
    }
}

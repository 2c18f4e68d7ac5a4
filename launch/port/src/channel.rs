//! Messages between two processes that share a secret.
//!
//! After a Noise handshake, a message is a run of records that an empty one ends. A record is its
//! length in two big-endian bytes, then that much ciphertext.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use ferry_control::{VERSION, frame};
use snow::{Builder, TransportState};

use crate::port::{self, Port};
use crate::socket::Socket;

const PROTOCOL: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const MAX_RECORD: usize = u16::MAX as usize;
const MAX_PLAIN: usize = MAX_RECORD - 16;
/// Starts what each side of a user's socket says first.
const GREETING: [u8; 8] = *b"FerryJN1";

pub(crate) type Secret = [u8; 32];

/// An authenticated, encrypted connection.
pub struct Channel {
    pub(crate) socket: Socket,
    keys: TransportState,
}

impl Channel {
    /// Over a socket that the user has connected. Whoever is at its other end is trusted.
    pub fn join(fd: OwnedFd) -> io::Result<Self> {
        let socket = Socket { fd, deadline: None };
        let (mine, mut greeting, mut theirs) = (ferry_sys::random::<16>()?, [0; GREETING.len()], [0; 16]);
        socket.write(&[&GREETING[..], &mine].concat())?;
        socket.read(&mut greeting)?;
        if greeting != GREETING {
            return Err(io::Error::other("the other side has not called Ferry's MPI_Comm_join"));
        }
        socket.read(&mut theirs)?;
        Self::open(socket, &Secret::default(), mine < theirs)
    }

    /// Shakes hands. The side that `calls` has the last word, so the other knows that it still waits.
    /// From then on there is no deadline.
    pub(crate) fn open(socket: Socket, secret: &Secret, calls: bool) -> io::Result<Self> {
        let builder = Builder::new(PROTOCOL.parse().map_err(garbled)?);
        let builder =
            builder.psk(0, secret).and_then(|it| it.prologue(VERSION.as_bytes())).map_err(garbled)?;
        let mut state =
            if calls { builder.build_initiator() } else { builder.build_responder() }.map_err(garbled)?;
        while !state.is_handshake_finished() {
            if state.is_my_turn() {
                write_record(&socket, |record| state.write_message(&[], record))?;
            } else {
                read_record(&socket, |record, plain| state.read_message(record, plain))?;
            }
        }
        let mut channel = Self { socket, keys: state.into_transport_mode().map_err(garbled)? };
        if calls { channel.send(&[]) } else { channel.receive().map(drop) }?;
        channel.socket.deadline = None;
        Ok(channel)
    }

    /// Gives the other side `message`, and returns its own.
    pub fn swap(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        if self.keys.is_initiator() {
            self.send(message)?;
            return self.receive();
        }
        let theirs = self.receive()?;
        self.send(message).map(|()| theirs)
    }

    /// Makes a second connection between the same two processes, which unlike a user's socket can be
    /// kept. Both sides get one, or else both get the reason why they have none.
    pub fn duplicate(&mut self) -> io::Result<Result<Self, String>> {
        let made = if self.keys.is_initiator() {
            let name = self.receive()?;
            port::connect(&String::from_utf8_lossy(&name), port::PATIENCE)
        } else {
            let port = Port::open(None, 0);
            self.send(port.as_ref().map_or("", Port::name).as_bytes())?;
            // A caller that cannot get through says so on this channel.
            port.and_then(|port| Ok(port.accept_until(Some(self.socket.fd.as_fd()))?))
        };
        let made = made.map_err(|error| error.to_string());
        let theirs = self.swap(made.as_ref().err().map_or(&[][..], String::as_bytes))?;
        Ok(match String::from_utf8_lossy(&theirs) {
            why if why.is_empty() || (made.is_err() && self.keys.is_initiator()) => made,
            why => Err(why.into()),
        })
    }

    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut parts = message.chunks(MAX_PLAIN).chain([&[][..]]);
        parts.try_for_each(|part| write_record(&self.socket, |record| self.keys.write_message(part, record)))
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        while message.len() <= frame::MAX_LENGTH {
            match read_record(&self.socket, |record, plain| self.keys.read_message(record, plain))? {
                part if part.is_empty() => return Ok(message),
                part => message.extend(part),
            }
        }
        Err(io::Error::other(format!("the other side sent more than {} bytes", frame::MAX_LENGTH)))
    }
}

type Length = Result<usize, snow::Error>;

fn write_record(socket: &Socket, seal: impl FnOnce(&mut [u8]) -> Length) -> io::Result<()> {
    let mut record = vec![0; MAX_RECORD];
    let len = seal(&mut record).map_err(garbled)?;
    socket.write(&[&(len as u16).to_be_bytes(), &record[..len]].concat())
}

fn read_record(socket: &Socket, unseal: impl FnOnce(&[u8], &mut [u8]) -> Length) -> io::Result<Vec<u8>> {
    let mut len = [0; 2];
    socket.read(&mut len)?;
    let mut record = vec![0; u16::from_be_bytes(len).into()];
    socket.read(&mut record)?;
    let mut plain = vec![0; record.len()];
    let len = unseal(&record, &mut plain).map_err(garbled)?;
    plain.truncate(len);
    Ok(plain)
}

fn garbled(error: snow::Error) -> io::Error {
    io::Error::other(format!(
        "the other side is not the one meant, or runs another version of Ferry ({error})"
    ))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn long_messages_cross_and_the_users_socket_is_left_quiet() {
        let (one, other) = UnixStream::pair().unwrap();
        let side = |mut socket: UnixStream, mine: u8, theirs: u8| {
            let mut channel = Channel::join(socket.try_clone().unwrap().into()).unwrap();
            assert!(channel.swap(&vec![mine; 3 * MAX_PLAIN]).unwrap() == vec![theirs; 3 * MAX_PLAIN]);
            socket.write_all(&[mine]).unwrap();
            let mut next = [0];
            socket.read_exact(&mut next).unwrap();
            assert_eq!(next, [theirs]);
        };
        std::thread::scope(|scope| {
            scope.spawn(|| side(one, 1, 2));
            side(other, 2, 1);
        });
    }
}

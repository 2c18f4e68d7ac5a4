//! The [Noise channel](noise) on a blocking socket.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use ferry_control::ByteBuf;
use ferry_control::noise::{self, Cipher};

use crate::port::{self, Port};
use crate::socket::Socket;

/// Starts what each side of a user's socket says first.
const GREETING: [u8; 8] = *b"FerryJN1";

pub(crate) type Secret = [u8; 32];

/// An authenticated, encrypted connection.
pub struct Channel {
    pub(crate) socket: Socket,
    incoming: Cipher,
    outgoing: Cipher,
    calls: bool,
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
        let (read, write) =
            (async |bytes: &mut [u8]| socket.read(bytes), async |bytes: &[u8]| socket.write(bytes));
        let [incoming, outgoing] = at_once(noise::handshake(read, write, secret, calls))?;
        let mut channel = Self { socket, incoming, outgoing, calls };
        if calls { channel.send(&[]) } else { channel.receive().map(drop) }?;
        channel.socket.deadline = None;
        Ok(channel)
    }

    /// Gives the other side `message`, and returns its own.
    pub fn swap(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        if self.calls {
            self.send(message)?;
            return self.receive();
        }
        let theirs = self.receive()?;
        self.send(message).map(|()| theirs)
    }

    /// Makes a second connection between the same two processes, which unlike a user's socket can be
    /// kept. Both sides get one, or else both get the reason why they have none.
    pub fn duplicate(&mut self) -> io::Result<Result<Self, String>> {
        let made = if self.calls {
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
            why if why.is_empty() || (made.is_err() && self.calls) => made,
            why => Err(why.into()),
        })
    }

    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        at_once(self.outgoing.send(async |bytes| self.socket.write(bytes), &ByteBuf::from(message)))
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        at_once(self.incoming.receive(async |bytes| self.socket.read(bytes))).map(ByteBuf::into_vec)
    }
}

fn at_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the socket blocks instead"),
    }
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
            assert!(
                channel.swap(&vec![mine; 3 * noise::MAX_PLAIN]).unwrap()
                    == vec![theirs; 3 * noise::MAX_PLAIN]
            );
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

//! A socket that wakes its process, and through which a segment is handed to a peer that cannot attach it.
//!
//! Its name is abstract, so it leaves no file and anyone on the host can write to it. A stranger can
//! do no more than wake the process: a request counts only if it quotes the segment's secret handle.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::segment::Handle;

/// This process's doorbell, which also rings all the others.
pub struct Doorbell {
    socket: OwnedFd,
    name: u64,
}

/// What came to a doorbell.
pub enum Datagram {
    /// A wake-up, or junk.
    Ring,
    /// A process asks for the segment that has this handle.
    Request { segment: Handle, from: u64 },
    /// The answer to a request.
    Grant { segment: Handle, file: OwnedFd },
}

impl Doorbell {
    /// Binds one, under a random name.
    pub fn new() -> io::Result<Self> {
        let (socket, name) = (new_socket()?, u64::from_ne_bytes(crate::random()?));
        net::bind(&socket, &address(name)?)?;
        Ok(Self { socket, name })
    }

    /// What others ring.
    pub fn name(&self) -> u64 {
        self.name
    }

    /// Wakes the owner of `bell`. Returns false if there is no such doorbell in this network namespace.
    #[cold]
    pub fn ring(&self, bell: u64) -> bool {
        self.send(bell, &[0], None)
    }

    /// Asks the owner of `bell` for its segment, likewise. The request or its answer may be lost.
    pub fn request(&self, bell: u64, segment: Handle) -> bool {
        self.send(bell, &self.note(segment), None)
    }

    /// Answers a request.
    pub fn grant(&self, bell: u64, segment: Handle, file: BorrowedFd<'_>) {
        self.send(bell, &self.note(segment), Some(file));
    }

    /// Takes the next thing that came.
    pub fn answer(&self) -> Option<Datagram> {
        let (mut segment, mut from) = ([0; Handle::LEN], [0; 8]);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let parts = &mut [IoSliceMut::new(&mut segment), IoSliceMut::new(&mut from)];
        let len = net::recvmsg(&self.socket, parts, &mut control, RecvFlags::CMSG_CLOEXEC).ok()?.bytes;
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        let segment = Handle::from_bytes(segment);
        Some(match file {
            _ if len != Handle::LEN + from.len() => Datagram::Ring,
            Some(file) => Datagram::Grant { segment, file },
            None => Datagram::Request { segment, from: u64::from_ne_bytes(from) },
        })
    }

    fn note(&self, segment: Handle) -> Vec<u8> {
        [&segment.to_bytes()[..], &self.name.to_ne_bytes()].concat()
    }

    fn send(&self, bell: u64, bytes: &[u8], file: Option<BorrowedFd<'_>>) -> bool {
        let through = |socket: &OwnedFd| {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if file.is_some() {
                control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
            }
            net::sendmsg_addr(
                socket,
                &address(bell)?,
                &[IoSlice::new(bytes)],
                &mut control,
                SendFlags::NOSIGNAL,
            )
        };
        let result = match through(&self.socket) {
            // Either that doorbell is full, and so is ringing, or too many that this socket rang have
            // yet to answer. A new socket gets past the second.
            Err(Errno::AGAIN) => new_socket().and_then(|socket| through(&socket)),
            result => result,
        };
        result != Err(Errno::CONNREFUSED)
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn address(bell: u64) -> Result<SocketAddrUnix, Errno> {
    SocketAddrUnix::new_abstract_name(format!("ferry-bell-{bell:016x}").as_bytes())
}

fn new_socket() -> Result<OwnedFd, Errno> {
    net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )
}

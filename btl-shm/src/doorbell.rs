//! A socket that wakes its process, and through which an inbox is handed to a peer that cannot attach it.
//!
//! Its name is abstract, so it leaves no file and anyone on the host can write to it. A stranger can
//! do no more than wake the process: a request counts only if it quotes the inbox's secret handle.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use ferry_sys::segment::Handle;
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::rand::{GetRandomFlags, getrandom};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// This process's doorbell, which also rings all the others.
pub struct Doorbell {
    socket: OwnedFd,
    name: BellName,
}

/// What came to a doorbell.
pub enum Datagram {
    /// A wake-up, or junk.
    Ring,
    /// A process asks for the inbox that has this handle.
    Request { inbox: Handle, from: BellName },
    /// The answer to a request.
    Grant { inbox: Handle, file: OwnedFd },
}

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        let mut name = BellName::new_zeroed();
        getrandom(name.as_mut_bytes(), GetRandomFlags::empty())?;
        let socket = new_socket()?;
        net::bind(&socket, &name.address()?)?;
        Ok(Self { socket, name })
    }

    pub fn name(&self) -> BellName {
        self.name
    }

    /// Wakes the owner of `bell`. Returns false if there is no such doorbell.
    #[cold]
    pub fn ring(&self, bell: BellName) -> bool {
        self.send(bell, &[0], None)
    }

    /// Asks the owner of `bell` for its inbox, likewise. The request or its answer may be lost.
    pub fn request(&self, bell: BellName, inbox: Handle) -> bool {
        self.send(bell, Note { inbox: inbox.to_bytes(), from: self.name }.as_bytes(), None)
    }

    /// Answers a request.
    pub fn grant(&self, bell: BellName, inbox: Handle, file: BorrowedFd<'_>) {
        self.send(bell, Note { inbox: inbox.to_bytes(), from: self.name }.as_bytes(), Some(file));
    }

    /// Takes the next thing that came.
    pub fn answer(&self) -> Option<Datagram> {
        let mut note = Note::new_zeroed();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let parts = &mut [IoSliceMut::new(note.as_mut_bytes())];
        let len = net::recvmsg(&self.socket, parts, &mut control, RecvFlags::CMSG_CLOEXEC).ok()?.bytes;
        let file = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        let inbox = Handle::from_bytes(note.inbox);
        Some(match file {
            _ if len != size_of::<Note>() => Datagram::Ring,
            Some(file) => Datagram::Grant { inbox, file },
            None => Datagram::Request { inbox, from: note.from },
        })
    }

    fn send(&self, bell: BellName, bytes: &[u8], file: Option<BorrowedFd<'_>>) -> bool {
        let through = |socket: &OwnedFd| {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut control = SendAncillaryBuffer::new(&mut space);
            if file.is_some() {
                control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
            }
            net::sendmsg_addr(
                socket,
                &bell.address()?,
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

/// A doorbell's random name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, Immutable, IntoBytes)]
#[repr(transparent)]
pub struct BellName([u8; 16]);

impl BellName {
    fn address(self) -> Result<SocketAddrUnix, Errno> {
        let mut name = *b"ferry-................................";
        for (digits, byte) in name[6..].chunks_mut(2).zip(self.0) {
            digits.copy_from_slice(&[b'a' + (byte >> 4), b'a' + (byte & 15)]);
        }
        SocketAddrUnix::new_abstract_name(&name)
    }
}

#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct Note {
    inbox: [u8; Handle::LEN],
    from: BellName,
}

fn new_socket() -> Result<OwnedFd, Errno> {
    net::socket_with(
        AddressFamily::UNIX,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )
}

//! The services that the library gives to a component.

use std::ffi::{CString, c_char};
use std::fmt::Display;

use crate::param::static_text;
use crate::{Buffer, Param, PeerId, Placement, ProcessName};

/// A component's handle on the library. It may be copied and used from any thread.
#[derive(Clone, Copy)]
pub struct Host(&'static HostTable);

impl Host {
    pub(crate) fn new(table: &'static HostTable) -> Self {
        Self(table)
    }

    /// The value of one of the component's flags.
    pub fn flag(self, param: &Param) -> bool {
        self.integer(param) != 0
    }

    /// The value of one of its integers.
    pub fn integer(self, param: &Param) -> i64 {
        self.value(param).number
    }

    /// The value of one of its sizes.
    pub fn size(self, param: &Param) -> usize {
        self.integer(param) as usize
    }

    /// The value of one of its text parameters.
    pub fn text(self, param: &Param) -> &'static str {
        // SAFETY: the library never frees a parameter's value.
        unsafe { static_text(self.value(param).text) }
    }

    /// Whether a parameter has been given a value, even if that equals its default.
    pub fn is_set(self, param: &Param) -> bool {
        // SAFETY: as in `text`.
        unsafe { static_text(self.value(param).source) != "default" }
    }

    /// Ends the job over a value that the component cannot use, saying where it was set.
    pub fn reject(self, param: &Param, why: impl Display) -> ! {
        // SAFETY: as in `text`.
        let source = unsafe { static_text(self.value(param).source) };
        self.fail(format_args!("{} = \"{}\" ({source}): {why}", param.name(), self.text(param)))
    }

    /// Shows a warning.
    pub fn warn(self, message: impl Display) {
        self.log(0, message);
    }

    /// Shows `message` if `<framework>_base_verbose` is at least `level`.
    pub fn log(self, level: i32, message: impl Display) {
        if level <= self.0.verbosity {
            // SAFETY: the table is the library's own and the string outlives the call; so below.
            unsafe { (self.0.log)(self.0, level, c_text(message).as_ptr()) }
        }
    }

    /// Ends the job. The library adds the component's name, the rank, the host and the MPI call.
    #[cold]
    pub fn fail(self, message: impl Display) -> ! {
        // SAFETY: see `log`.
        unsafe { (self.0.fail)(self.0, c_text(message).as_ptr()) }
    }

    /// Whether the job goes on when a process fails, as under `mpirun --with-ft ulfm`.
    pub fn tolerates_failures(self) -> bool {
        // SAFETY: see `log`.
        unsafe { (self.0.tolerates_failures)(self.0) }
    }

    /// Says that `peer` can no longer be reached. That [ends the job](Self::fail), unless it tolerates failures.
    /// Then the launcher makes sure that the peer is dead, and the library abandons it a little later.
    #[cold]
    pub fn lose(self, peer: PeerId, message: impl Display) {
        // SAFETY: see `log`.
        unsafe { (self.0.lose)(self.0, peer, c_text(message).as_ptr()) }
    }

    /// For a transport that has lost `peer`. True says that it is of another job and has no communicator with this process,
    /// so the transport may just forget it. It is then refused if it connects again.
    pub fn try_forget(self, peer: PeerId) -> bool {
        // SAFETY: see `log`.
        unsafe { (self.0.try_forget)(self.0, peer) }
    }

    /// Gives the reason for the failure that the current call is about to return.
    pub(crate) fn refuse(self, reason: impl Display) {
        // SAFETY: see `log`.
        unsafe { (self.0.refuse)(self.0, c_text(reason).as_ptr()) }
    }

    /// Ends the library's current or next sleep. For a component's own threads.
    pub fn wake(self) {
        // SAFETY: see `log`.
        unsafe { (self.0.wake)(self.0) }
    }

    /// This process.
    #[inline]
    pub fn me(self) -> PeerId {
        self.0.me
    }

    /// Whether the ranks on this host outnumber their cores, so that spinning delays a peer.
    pub fn crowded(self) -> bool {
        self.0.crowded
    }

    /// Whether the user asked for this component by name, as in `--mca btl NAME`.
    pub fn requested(self) -> bool {
        self.0.requested
    }

    /// How many processes are known, this one included. It grows when jobs connect.
    pub fn peer_count(self) -> u32 {
        // SAFETY: see `log`.
        unsafe { (self.0.peer_count)(self.0) }
    }

    /// Who and where `peer` is.
    pub fn peer(self, peer: PeerId) -> PeerInfo {
        // SAFETY: see `log`.
        unsafe { (self.0.peer)(self.0, peer) }
    }

    /// The name of the host that runs `peer`, for messages.
    pub fn host_name(self, peer: PeerId) -> &'static str {
        // SAFETY: the library never frees a host's name.
        unsafe { static_text((self.0.host_name)(self.0, peer)) }
    }

    /// The peer that has `name`, if it is known. No process sends a frame before its receiver can find it.
    pub fn find_peer(self, name: ProcessName) -> Option<PeerId> {
        let mut peer = PeerId(0);
        // SAFETY: see `log`.
        unsafe { (self.0.find_peer)(self.0, name, &mut peer) }.then_some(peer)
    }

    /// Sets the address that this component's counterparts in other processes will read.
    pub(crate) fn publish(self, address: &[u8]) {
        // SAFETY: see `log`.
        unsafe { (self.0.publish)(self.0, address.as_ptr(), address.len()) }
    }

    /// The address that this component returned from `start` in `peer`, if it started there.
    ///
    /// Addresses are exchanged after `start` has returned. They reach only members of the job and of
    /// jobs that it connects to, so they may hold keys. The first call for a peer may ask the launcher.
    pub fn address(self, peer: PeerId) -> Option<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the library returns null or `len` bytes that stay until the component is closed.
        unsafe {
            let bytes = (self.0.address)(self.0, peer, &mut len);
            (!bytes.is_null()).then(|| std::slice::from_raw_parts(bytes, len).to_vec())
        }
    }

    /// Whether a buffer is in a device's memory. Each piece that is packed or unpacked then takes some microseconds,
    /// and a message within the host may go from device to device.
    ///
    /// # Safety
    /// The buffer's layout is valid.
    pub unsafe fn is_on_device(self, buffer: &Buffer) -> bool {
        // SAFETY: see `log`, and the caller's promise.
        !buffer.layout.is_null() && unsafe { (self.0.is_on_device)(self.0, buffer) }
    }

    /// Reports the result of a `start` slot.
    pub(crate) fn started(self, result: Result<Vec<u8>, crate::Error>) -> bool {
        result.map(|address| self.publish(&address)).map_err(|error| self.refuse(error)).is_ok()
    }

    fn value(self, param: &Param) -> ParamValue {
        // SAFETY: see `log`.
        unsafe { (self.0.param)(self.0, c_text(param.name()).as_ptr()) }
    }
}

/// Who and where a process is.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PeerInfo {
    /// Its name in every process.
    pub name: ProcessName,
    /// Its host, and its position there.
    pub placement: Placement,
    /// Whether that host is this process's.
    pub is_local: bool,
}

/// `struct ferry_host`.
#[repr(C)]
pub struct HostTable {
    pub size: u32,
    pub me: PeerId,
    pub verbosity: i32,
    pub crowded: bool,
    pub requested: bool,
    /// The library's own state for this component.
    pub library: *const std::ffi::c_void,
    pub param: unsafe extern "C" fn(*const Self, *const c_char) -> ParamValue,
    pub log: unsafe extern "C" fn(*const Self, i32, *const c_char),
    pub refuse: unsafe extern "C" fn(*const Self, *const c_char),
    pub fail: unsafe extern "C" fn(*const Self, *const c_char) -> !,
    pub wake: unsafe extern "C" fn(*const Self),
    pub peer_count: unsafe extern "C" fn(*const Self) -> u32,
    pub peer: unsafe extern "C" fn(*const Self, PeerId) -> PeerInfo,
    pub host_name: unsafe extern "C" fn(*const Self, PeerId) -> *const c_char,
    pub find_peer: unsafe extern "C" fn(*const Self, ProcessName, *mut PeerId) -> bool,
    pub publish: unsafe extern "C" fn(*const Self, *const u8, usize),
    pub address: unsafe extern "C" fn(*const Self, PeerId, *mut usize) -> *const u8,
    pub size_of: unsafe extern "C" fn(*const Self, *const c_char) -> usize,
    pub tolerates_failures: unsafe extern "C" fn(*const Self) -> bool,
    pub lose: unsafe extern "C" fn(*const Self, PeerId, *const c_char),
    pub is_on_device: unsafe extern "C" fn(*const Self, &Buffer) -> bool,
    pub try_forget: unsafe extern "C" fn(*const Self, PeerId) -> bool,
}

// SAFETY: the table is immutable, and the library's functions behind it are thread-safe.
unsafe impl Sync for HostTable {}

/// `struct ferry_value`.
#[repr(C)]
pub struct ParamValue {
    pub number: i64,
    pub text: *const c_char,
    pub source: *const c_char,
}

/// Text for C, in which a space stands for each null byte.
pub fn c_text(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', " ")).unwrap_or_default()
}

#[cfg(test)]
crate::layout::matches_c! {
    struct HostTable = ferry_host {
        size, me, verbosity, crowded, requested, library, param, log, refuse, fail, wake, peer_count, peer,
        host_name, find_peer, publish, address, size_of, tolerates_failures, lose, is_on_device, try_forget
    }
    struct ParamValue = ferry_value { number, text, source }
    struct PeerInfo = ferry_peer_info { name, placement, is_local }
    struct ProcessName = ferry_process_name { job, rank }
    struct Placement = ferry_placement { host, local_rank, local_size }
}

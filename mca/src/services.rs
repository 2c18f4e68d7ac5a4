//! An open component, and the library's side of the services that it was given.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
use std::sync::{Arc, Mutex};

use ferry_core::{Buffer, Error, Framework, HostTable, ParamValue, PeerId, PeerInfo, ProcessName, c_text};

use crate::catalog::Choice;
use crate::directory::lock;
use crate::forever::forever;
use crate::{Directory, Entry, Mca, loader};

/// An open component of the framework `F`. Dropping it closes the component.
pub struct Opened<F> {
    this: *mut c_void,
    table: F,
    services: &'static Services,
    priority: i64,
    requested: bool,
}

impl<F: Framework> Opened<F> {
    /// Returns `None` if the component declines and was not asked for by name.
    pub(crate) fn open(mca: &Mca, choice: &Choice) -> Result<Option<Self>, Error> {
        let entry = &choice.entry;
        // A component's threads may hold its `Host` for as long as they like, so neither is freed.
        let services = forever(Services::new(mca, entry)?);
        let host = forever(services.table(choice.requested));
        let descriptor = entry.descriptor;
        let opened = loader::check_table(descriptor, F::REQUIRED).and_then(|()| {
            // SAFETY: the descriptor vouches for that size, and the slots that may not be null are there.
            let table = unsafe { loader::read_known(descriptor.table.cast(), descriptor.table_size) };
            // SAFETY: the loader checked that `open` is there, and the table lives for ever.
            let this = descriptor.open.map_or(std::ptr::null_mut(), |open| unsafe { open(host) });
            let (priority, requested) = (choice.priority, choice.requested);
            if this.is_null() {
                Err(services.refusal())
            } else {
                Ok(Self { this, table, services, priority, requested })
            }
        });
        match opened {
            Ok(opened) => Ok(Some(opened)),
            Err(reason) => services.unusable(choice.requested, &reason).map(|()| None),
        }
    }

    /// The component's name.
    pub fn name(&self) -> &'static str {
        self.services.entry.name()
    }

    /// Its priority, as the user may have set it.
    pub fn priority(&self) -> i64 {
        self.priority
    }

    /// The first argument of its slots.
    #[inline]
    pub(crate) fn this(&self) -> *mut c_void {
        self.this
    }

    #[inline]
    pub(crate) fn table(&self) -> &F {
        &self.table
    }

    /// `<framework>_<name>`.
    pub(crate) fn key(&self) -> &'static str {
        &self.services.key
    }

    /// The reason that it gave for its last failure.
    pub(crate) fn refusal(&self) -> String {
        self.services.refusal()
    }

    /// Notes that it has failed to start, which is an error if it was asked for by name.
    pub(crate) fn unusable(&self) -> Result<(), Error> {
        self.services.unusable(self.requested, &self.refusal())
    }

    /// Whether it may be used, given whether it `survives` the failure of a process.
    pub(crate) fn suits_job(&self, survives: bool) -> bool {
        let suits = survives || !self.services.directory.job().tolerates_failures();
        if !suits {
            self.log(i32::from(!self.requested), || {
                "not used: it cannot survive the failure of a process".into()
            });
        }
        suits
    }

    /// Shows `message` if the framework is verbose enough.
    pub(crate) fn log(&self, level: i32, message: impl FnOnce() -> String) {
        if level <= self.services.verbosity {
            self.services.log(level, &message());
        }
    }
}

impl<F> Drop for Opened<F> {
    fn drop(&mut self) {
        if let Some(close) = self.services.entry.descriptor.close {
            // SAFETY: `this` came from the same descriptor's `open`.
            unsafe { close(self.this) }
        }
    }
}

struct Services {
    entry: Entry,
    key: String,
    verbosity: i32,
    /// By name: the number, the text and the source.
    values: HashMap<&'static str, (i64, CString, CString)>,
    host_names: Mutex<HashMap<String, CString>>,
    refusal: Mutex<Option<String>>,
    directory: Arc<Directory>,
}

impl Services {
    fn new(mca: &Mca, entry: &Entry) -> Result<Self, Error> {
        let mut values = HashMap::new();
        for param in entry.params() {
            let value = mca.catalog.value(param)?;
            values.insert(param.name(), (value.number, c_text(value.text), c_text(value.source)));
        }
        Ok(Self {
            entry: entry.clone(),
            key: entry.key(),
            verbosity: mca.catalog.verbosity(entry.framework())?.number.max(0) as i32,
            values,
            host_names: Mutex::default(),
            refusal: Mutex::default(),
            directory: mca.directory.clone(),
        })
    }

    fn table(&'static self, requested: bool) -> HostTable {
        HostTable {
            size: size_of::<HostTable>() as u32,
            me: self.directory.me(),
            verbosity: self.verbosity,
            crowded: self.directory.job().crowded(),
            requested,
            param,
            log,
            refuse,
            fail,
            wake,
            peer_count,
            peer,
            host_name,
            find_peer,
            publish,
            address,
            size_of: struct_size,
            tolerates_failures,
            lose,
            is_on_device,
            try_forget,
            library: std::ptr::from_ref(self).cast(),
        }
    }

    fn refusal(&self) -> String {
        lock(&self.refusal).clone().unwrap_or_else(|| "it gave no reason".into())
    }

    fn unusable(&self, requested: bool, reason: &str) -> Result<(), Error> {
        if requested {
            return Err(format!("{} was asked for, but cannot be used: {reason}", self.label()).into());
        }
        self.log(1, &format!("not used: {reason}"));
        Ok(())
    }

    fn log(&self, level: i32, message: &str) {
        if level <= 0 {
            self.directory.job().warn(&format!("{}: {message}", self.label()));
        } else if level <= self.verbosity {
            let me = self.directory.me();
            let line =
                format!("ferry: {me} on {}: {}: {message}\n", self.directory.host_name(me), self.label());
            // One write keeps the line whole. A closed standard error is no reason to stop.
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn fail(&self, message: &str) -> ! {
        self.directory.fail(&format!("{}: {message}", self.label()))
    }

    fn lose(&self, peer: PeerId, message: &str) {
        let job = self.directory.job();
        if !job.tolerates_failures() {
            self.fail(message);
        }
        job.report_loss(self.directory.info(peer).name, &format!("{}: {message}", self.label()));
    }

    fn label(&self) -> String {
        format!("{} {}", self.entry.framework(), self.entry.name())
    }
}

/// Defines the slots of a `HostTable`. Each body sees the calling component's `Services`.
macro_rules! services {
    (|$services:ident| $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[allow(unused_variables, clippy::unused_unit)]
        unsafe extern "C" fn $slot(host: *const HostTable, $($argument: $type),*) -> $result {
            // SAFETY: a component passes back the table that it was given, and pointers that are
            // valid as `ferry/plugin.h` says.
            unsafe {
                let $services = &*(*host).library.cast::<Services>();
                $body
            }
        }
    )*};
}

services! { |services|
    fn param(name: *const c_char) -> ParamValue {
        let name = CStr::from_ptr(name).to_string_lossy();
        let Some((number, text, source)) = services.values.get(&*name) else {
            services.fail(&format!("it reads the parameter {name}, which it does not declare"))
        };
        ParamValue { number: *number, text: text.as_ptr(), source: source.as_ptr() }
    }
    fn log(level: i32, message: *const c_char) -> () {
        services.log(level, &CStr::from_ptr(message).to_string_lossy())
    }
    fn refuse(reason: *const c_char) -> () {
        *lock(&services.refusal) = Some(CStr::from_ptr(reason).to_string_lossy().into())
    }
    fn fail(message: *const c_char) -> ! { services.fail(&CStr::from_ptr(message).to_string_lossy()) }
    fn is_on_device(buffer: &Buffer) -> bool { crate::accelerator::is_on_device(buffer) }
    fn struct_size(name: *const c_char) -> usize { ferry_core::size_of_struct(CStr::from_ptr(name)) }
    fn wake() -> () { services.directory.wake() }
    fn tolerates_failures() -> bool { services.directory.job().tolerates_failures() }
    fn lose(peer: PeerId, message: *const c_char) -> () { services.lose(peer, &CStr::from_ptr(message).to_string_lossy()) }
    fn try_forget(peer: PeerId) -> bool { services.directory.try_forget(peer) }
    fn peer_count() -> u32 { services.directory.count() }
    fn peer(peer: PeerId) -> PeerInfo { services.directory.info(peer) }
    fn host_name(peer: PeerId) -> *const c_char {
        let name = services.directory.host_name(peer);
        lock(&services.host_names).entry(name).or_insert_with_key(|name| c_text(name)).as_ptr()
    }
    fn find_peer(name: ProcessName, peer: *mut PeerId) -> bool {
        services.directory.find(name).map(|found| *peer = found).is_some()
    }
    fn publish(address: *const u8, len: usize) -> () {
        services.directory.publish(&services.key, if len == 0 { &[] } else { std::slice::from_raw_parts(address, len) })
    }
    fn address(peer: PeerId, len: *mut usize) -> *const u8 {
        services.directory.modex_entry(peer).get(&services.key).map_or(std::ptr::null(), |address| {
            *len = address.len();
            address.as_ptr()
        })
    }
}

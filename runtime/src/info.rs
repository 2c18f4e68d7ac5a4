//! Info objects. Any thread may use them at any time, so they are behind a lock of their own.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::constants;
use crate::environment;
use crate::error::{ErrorClass, Result, bail};
use crate::handle::{Handle, Object};

/// The longest key, which with its terminator fills `MPI_MAX_INFO_KEY`.
const MAX_KEY: usize = constants::MAX_INFO_KEY as usize - 1;

const MAX_VALUE: usize = constants::MAX_INFO_VAL as usize;

/// The key under which a program asks for kinds of memory, and its objects report those that they can use.
pub(crate) const MEMORY_KINDS: &str = "mpi_memory_alloc_kinds";

static HELD: Mutex<Held> = Mutex::new(Held { objects: BTreeMap::new(), free: Vec::new(), slots: 0 });

/// Keys and values, in the order that the keys were first set. Both are bytes, as file names are.
#[derive(Clone, Debug, Default)]
pub struct Info(IndexMap<Vec<u8>, Vec<u8>, DefaultHashBuilder>);

/// The objects that the program holds handles to.
struct Held {
    objects: BTreeMap<u32, Info>,
    free: Vec<Handle<Info>>,
    slots: usize,
}

impl Object for Info {
    const KIND: u32 = 8;
    const NULL: usize = constants::INFO_NULL;
    const CLASS: ErrorClass = ErrorClass::Info;
    const NOUN: &'static str = "info object";
}

impl Info {
    /// `MPI_INFO_ENV`.
    pub const ENV: Handle<Self> = Handle::from_raw(constants::INFO_ENV);

    /// `MPI_Info_set`.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        let (key, value) = (Self::check_key(key.as_ref())?, value.as_ref());
        if value.len() > MAX_VALUE {
            bail!(InfoValue, "the value has {} bytes, and the limit is {MAX_VALUE}", value.len());
        }
        self.0.insert(key.into(), value.into());
        Ok(())
    }

    /// The value of `key`.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.0.get(key.as_ref()).map(Vec::as_slice)
    }

    /// The value of a hint, without the spaces around it. One that is not UTF-8 is not understood.
    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.get(key)?).ok().map(str::trim)
    }

    /// The value of a hint that is `true` or `false`, in any letter case.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.to_ascii_lowercase().parse().ok()
    }

    /// `MPI_Info_delete`.
    pub fn delete(&mut self, key: &[u8]) -> Result<()> {
        match self.0.shift_remove(Self::check_key(key)?) {
            Some(_) => Ok(()),
            None => bail!(InfoNokey, "the info object has no key \"{}\"", key.escape_ascii()),
        }
    }

    /// `MPI_Info_get_nkeys`.
    pub fn key_count(&self) -> usize {
        self.0.len()
    }

    /// `MPI_Info_get_nthkey`.
    pub fn nth_key(&self, n: i32) -> Result<&[u8]> {
        match self.0.get_index(n as usize) {
            Some((key, _)) => Ok(key),
            None => bail!(Arg, "there is no key number {n}: the info object has {} keys", self.0.len()),
        }
    }

    /// `key`, if it is one that could be set.
    pub fn check_key(key: &[u8]) -> Result<&[u8]> {
        if !(1..=MAX_KEY).contains(&key.len()) {
            bail!(InfoKey, "a key has 1 to {MAX_KEY} bytes, and this one has {}", key.len());
        }
        Ok(key)
    }

    /// `MPI_Info_create_env`, which does not depend on whether MPI has started.
    pub fn environment() -> Self {
        let mut arguments = std::env::args_os().map(OsStringExt::into_vec);
        let pairs = [
            ("command", arguments.next().unwrap_or_default()),
            ("argv", arguments.collect::<Vec<_>>().join(&b' ')),
            ("host", environment::processor_name().into()),
            ("arch", std::env::consts::ARCH.into()),
            ("wdir", std::env::current_dir().unwrap_or_default().into_os_string().into_vec()),
        ];
        pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    /// Gives the program a handle to this object.
    pub fn into_handle(self) -> Result<Handle<Self>> {
        let held = &mut *HELD.lock();
        let handle = match held.free.pop() {
            Some(handle) => handle,
            None => Handle::for_slot(held.slots).inspect(|_| held.slots += 1)?,
        };
        held.objects.insert(handle.raw(), self);
        Ok(handle)
    }

    /// Lends the object that `handle` names to `action`, which must not use another handle.
    pub fn with<T>(handle: Handle<Self>, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut held = HELD.lock();
        if handle == Self::ENV {
            return action(held.environment());
        }
        action(held.objects.get_mut(&handle.raw()).ok_or_else(|| handle.invalid())?)
    }

    /// A copy of the hints that a call was given, of which `MPI_INFO_NULL` has none.
    pub fn hints(handle: Handle<Self>) -> Result<Self> {
        if handle.is_null() { Ok(Self::default()) } else { Self::with(handle, |info| Ok(info.clone())) }
    }

    /// `MPI_Info_free`.
    pub fn free(handle: Handle<Self>) -> Result<()> {
        if handle == Self::ENV {
            bail!(Info, "MPI_INFO_ENV cannot be freed");
        }
        let mut held = HELD.lock();
        held.objects.remove(&handle.raw()).ok_or_else(|| handle.invalid())?;
        held.free.push(handle.next_generation());
        Ok(())
    }

    /// Adds to `MPI_INFO_ENV` what is known only once MPI has started.
    pub(crate) fn note_in_environment(key: &str, value: impl ToString) -> Result<()> {
        HELD.lock().environment().set(key, value.to_string())
    }
}

/// The library's own pairs. One that is over the limits is left out.
impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut info = Self::default();
        for (key, value) in pairs {
            let _ = info.set(key, value);
        }
        info
    }
}

impl Held {
    fn environment(&mut self) -> &mut Info {
        self.objects.entry(Info::ENV.raw()).or_insert_with(Info::environment)
    }
}

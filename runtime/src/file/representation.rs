//! The forms in which files hold values.

use std::rc::Rc;
use std::sync::Arc;

use ferry_core::convertor::Element;

use super::Files;
use crate::constants::{self, UNDEFINED};
use crate::datatype::{Datatype, Datatypes};
use crate::error::{Result, bail};
use crate::handle::Handle;

pub(super) const NATIVE: &str = "native";
pub(super) const EXTERNAL32: &str = "external32";
/// The standard leaves this one to the library. It is the native one, which loses nothing.
const INTERNAL: &str = "internal";
/// The longest name, which with its terminator fills `MPI_MAX_DATAREP_STRING`.
const MAX_NAME: usize = constants::MAX_DATAREP_STRING as usize - 1;

/// A program's own representation, as its binding wraps the callbacks.
pub struct Datarep {
    /// From the file's form to memory's. `None` is `MPI_CONVERSION_FN_NULL`.
    pub read: Option<ConversionCallback>,
    /// The reverse.
    pub write: Option<ConversionCallback>,
    /// The size of a named type in the file.
    pub extent: ExtentCallback,
}

/// Converts elements, and returns an error code or 0.
pub type ConversionCallback = Box<dyn Fn(Conversion) -> i32 + Send + Sync>;
/// Gives a size, or an error code.
pub type ExtentCallback = Box<dyn Fn(Handle<Datatype>) -> Result<i64, i32> + Send + Sync>;

/// The arguments of a [`ConversionCallback`].
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    /// The start of the program's whole buffer.
    pub memory: *mut u8,
    /// The type that is repeated there.
    pub datatype: Handle<Datatype>,
    /// How many elements to convert.
    pub count: i32,
    /// Those elements, one after another, in the file's form.
    pub stored: *mut u8,
    /// How many of the buffer's elements come before them.
    pub position: i64,
}

#[derive(Clone)]
pub(super) enum Representation {
    Native,
    External32,
    User(Arc<Datarep>),
}

impl Representation {
    /// `datatype` as it lies in the file.
    pub fn stored(&self, types: &Datatypes, datatype: &Rc<Datatype>) -> Result<Rc<Datatype>> {
        match self {
            Self::Native => Ok(datatype.clone()),
            _ => types.as_stored(datatype, |element| self.size_of(types, element)),
        }
    }

    /// An element's bytes in the file.
    pub fn size_of(&self, types: &Datatypes, element: Element) -> Result<usize> {
        let datarep = match self {
            Self::Native => return Ok(element.size().into()),
            Self::External32 => return Ok(usize::from(element.parts) * usize::from(element.external_width)),
            Self::User(datarep) => datarep,
        };
        match types.engine.unlocked(|| (datarep.extent)(Handle::from_raw(element.datatype as usize))) {
            Ok(size @ 1..) => Ok(size as usize),
            Ok(size) if size == UNDEFINED.into() => {
                bail!(ValueTooLarge, "the representation's extent function gave MPI_UNDEFINED")
            }
            Ok(size) => bail!(Conversion, "the representation's extent function gave the extent {size}"),
            Err(code) => bail!(Conversion, "the representation's extent function failed with code {code}"),
        }
    }
}

impl Files {
    /// `MPI_Register_datarep`.
    pub fn register_datarep(&self, name: &str, datarep: Datarep) -> Result<()> {
        if !(1..=MAX_NAME).contains(&name.len()) {
            bail!(Arg, "a representation's name has 1 to {MAX_NAME} bytes, and this one has {}", name.len());
        }
        if self.representation(name).is_ok() {
            bail!(DupDatarep, "there is already a data representation called {name:?}");
        }
        self.datareps.borrow_mut().insert(name.into(), Arc::new(datarep));
        Ok(())
    }

    /// The standard's names are known in capitals too, as in other libraries.
    pub(super) fn representation(&self, name: &str) -> Result<Representation> {
        match (&*name.to_ascii_lowercase(), self.datareps.borrow().get(name)) {
            (NATIVE | INTERNAL, _) => Ok(Representation::Native),
            (EXTERNAL32, _) => Ok(Representation::External32),
            (_, Some(datarep)) => Ok(Representation::User(datarep.clone())),
            _ => bail!(
                UnsupportedDatarep,
                "{name:?} is not {NATIVE}, {INTERNAL}, {EXTERNAL32} or a registered name"
            ),
        }
    }
}

//! Opens a plugin and checks its descriptor before anything in it is trusted.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::path::Path;

use ferry_core::{ABI_VERSION, Descriptor, Framework, MAGIC, Param};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::forever::forever;
use crate::{Entry, Params, shared_object};

type Export = unsafe extern "C" fn(usize) -> *const Descriptor;

/// A plugin that lists more components than this never ends its list.
const MAX_COMPONENTS: usize = 256;

/// The frameworks whose tables are checked on loading, so that `ferry-info` can report a short one.
const TABLES: &[(&CStr, usize)] = &[
    table::<ferry_core::accelerator::Table>(),
    table::<ferry_core::attr::Table>(),
    table::<ferry_core::btl::Table>(),
    table::<ferry_core::coll::Table>(),
    table::<ferry_core::convertor::Table>(),
    table::<ferry_core::io::Table>(),
    table::<ferry_core::osc::Table>(),
    table::<ferry_core::pml::Table>(),
];

const fn table<F: Framework>() -> (&'static CStr, usize) {
    (F::NAME, F::REQUIRED)
}

/// Finds a component of `framework` in the file at `path`, or says why there is none to use.
/// Without a `name`, the file must hold only one.
pub(crate) fn load(path: &Path, framework: &str, name: Option<&str>) -> Result<&'static Descriptor, String> {
    let mut entries = components(path)?;
    let all: Vec<String> = entries.iter().map(Entry::key).collect();
    let all = if all.is_empty() { "nothing".into() } else { all.join(", ") };
    entries.retain(|entry| entry.framework() == framework && name.is_none_or(|name| entry.name() == name));
    let entry = match (&entries[..], name) {
        ([entry], _) => entry,
        (_, Some(name)) => return Err(format!("its name promises {framework}_{name}, but it holds {all}")),
        (_, None) => return Err(format!("it should hold one {framework} component, but it holds {all}")),
    };
    if let Some((_, required)) = TABLES.iter().find(|(name, _)| name.to_bytes() == framework.as_bytes()) {
        check_table(entry.descriptor, *required)?;
    }
    entry.params().iter().try_for_each(check_param)?;
    Ok(entry.descriptor)
}

/// Checks that the first `required` slots of a component's table are all there, and none is null.
pub(crate) fn check_table(descriptor: &Descriptor, required: usize) -> Result<(), String> {
    let present = descriptor.table_size / size_of::<usize>();
    if present < required {
        return Err(format!("its table is too short: it has {present} slots, and needs {required}"));
    }
    // SAFETY: the descriptor vouches for `table_size` bytes of function pointers.
    let slots = unsafe { std::slice::from_raw_parts(descriptor.table.cast::<usize>(), required) };
    match slots.iter().position(|&slot| slot == 0) {
        Some(index) => Err(format!("slot {} of the {required} in its table is null", index + 1)),
        None => Ok(()),
    }
}

/// Copies as much of a plugin's struct as both sides know. The rest is zero.
///
/// # Safety
/// There are `size` bytes at `start`, and zero is valid for each field past them.
pub(crate) unsafe fn read_known<T>(start: *const T, size: usize) -> T {
    let mut known = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        start.cast::<u8>().copy_to_nonoverlapping(known.as_mut_ptr().cast(), size.min(size_of::<T>()));
        known.assume_init()
    }
}

fn components(path: &Path) -> Result<Vec<Entry>, String> {
    shared_object::inspect(path)?;
    // Given a bare file name, the linker would search its own folders.
    let path = Path::new(".").join(path);
    // Binding every symbol now turns a missing one into a reason, instead of a crash on first use.
    // SAFETY: opening runs the plugin's initialisers. The user chose to trust its folder.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL) }
        .map_err(|error| format!("it cannot be opened: {error}"))?;
    // A plugin is never unloaded: its threads and thread-local destructors may outlive its use.
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: the symbol has this type in every version of the plugin interface.
    let export = unsafe { library.get::<Export>(shared_object::EXPORT.as_bytes()) }
        .map_err(|_| shared_object::not_a_plugin())?;
    let mut entries = Vec::new();
    for index in 0..MAX_COMPONENTS {
        // SAFETY: the export takes any index, and returns null or a descriptor that lives for ever.
        let Some(descriptor) = (unsafe { check_descriptor(export(index)) })? else { return Ok(entries) };
        entries.push(Entry { descriptor, file: None });
    }
    Err(format!("{} does not return null after its last component", shared_object::EXPORT))
}

/// Reads no more of a descriptor than its first fields show to be there.
unsafe fn check_descriptor(descriptor: *const Descriptor) -> Result<Option<&'static Descriptor>, String> {
    if descriptor.is_null() {
        return Ok(None);
    }
    // SAFETY: every version of a descriptor starts with the magic, the version and the size.
    let descriptor = unsafe {
        if (*descriptor).magic != MAGIC {
            return Err("it is not a Ferry plugin: its descriptor has the wrong magic number".into());
        }
        let version = (*descriptor).abi_version;
        if version != ABI_VERSION {
            return Err(format!("it was built for plugin ABI version {version}, and this is {ABI_VERSION}"));
        }
        if ((*descriptor).size as usize) < Descriptor::REQUIRED {
            return Err("its descriptor is too short".into());
        }
        forever(read_known(descriptor, (*descriptor).size as usize))
    };
    let has_params = descriptor.param_count == 0 || !descriptor.params.is_null();
    if descriptor.open.is_none() || descriptor.close.is_none() || descriptor.table.is_null() || !has_params {
        return Err("its descriptor lacks open, close, its parameters or its table".into());
    }
    Ok(Some(descriptor))
}

fn check_param(param: &Param) -> Result<(), String> {
    let name = param.name();
    // Settings are looked up in lower case, so no other name could be set.
    if name.is_empty() || !name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')) {
        return Err(format!("its parameter \"{name}\" is not named in lower-case letters, digits and _"));
    }
    if param.kind > Param::SIZE {
        return Err(format!("its parameter {name} has an unknown type"));
    }
    Params::default().get(param).map(drop).map_err(|error| format!("it declares a bad default: {error}"))
}

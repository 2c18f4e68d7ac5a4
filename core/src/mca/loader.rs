//! Opens a plugin and checks its descriptor before anything in it is trusted.

use std::path::Path;

use libloading::Library;

use crate::param::static_text;
use crate::{ABI_VERSION, Descriptor, MAGIC};

type Export = unsafe extern "C" fn(usize) -> *const Descriptor;

/// A plugin that lists more components than this never ends its list.
const MAX_COMPONENTS: usize = 256;

/// Finds the component `framework`/`name` in the file at `path`, or says why it cannot be used.
pub(super) fn load(path: &Path, framework: &str, name: &str) -> Result<&'static Descriptor, String> {
    // SAFETY: opening runs the plugin's initialisers. The user chose to trust its folder.
    let library = unsafe { Library::new(path) }.map_err(|error| format!("it cannot be opened: {error}"))?;
    // A plugin is never unloaded: its threads and thread-local destructors may outlive its use.
    let library = Box::leak(Box::new(library));
    // SAFETY: the symbol has this type in every version of the plugin interface.
    let export = unsafe { library.get::<Export>(b"ferry_plugin_component\0") }
        .map_err(|_| "it is not a Ferry plugin: it does not export ferry_plugin_component")?;
    for index in 0..MAX_COMPONENTS {
        // SAFETY: the export takes any index, and returns null or a descriptor that lives for ever.
        let Some(descriptor) = (unsafe { check(export(index)) })? else { break };
        // SAFETY: as above.
        if unsafe { static_text(descriptor.framework) == framework && static_text(descriptor.name) == name } {
            return Ok(descriptor);
        }
    }
    Err(format!("it holds no {framework} component named {name}, as its file name says it should"))
}

/// Reads no more of a descriptor than its first fields show to be there.
unsafe fn check(descriptor: *const Descriptor) -> Result<Option<&'static Descriptor>, String> {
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
        if ((*descriptor).size as usize) < size_of::<Descriptor>() {
            return Err("its descriptor is too short".into());
        }
        &*descriptor
    };
    let has_params = descriptor.param_count == 0 || !descriptor.params.is_null();
    if descriptor.open.is_none() || descriptor.close.is_none() || descriptor.table.is_null() || !has_params {
        return Err("its descriptor lacks open, close, its parameters or its table".into());
    }
    Ok(Some(descriptor))
}

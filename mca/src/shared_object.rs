//! Looks a plugin's file over before the dynamic linker maps it.
//!
//! The linker dies of `SIGBUS` on a truncated file, calls one for another processor "not found", and
//! runs the initialisers of any library, such as another MPI's plugin.

use std::env::consts::ARCH;
use std::fs::File;
use std::path::Path;

use elf::endian::AnyEndian;
use elf::{ElfStream, ParseError, abi};

/// The one symbol that a plugin exports.
pub(crate) const EXPORT: &str = "ferry_plugin_component";

/// Says why the file at `path` should not be opened, if there is a reason.
pub(crate) fn inspect(path: &Path) -> Result<(), String> {
    let unreadable = |error| format!("it cannot be read: {error}");
    // Opening a named pipe would wait for ever.
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    let file = File::open(path).map_err(unreadable)?;
    let len = metadata.len();
    let damaged = |error| match error {
        _ if len == 0 => "it is empty".into(),
        ParseError::BadMagic(_) => "it is not a shared library".into(),
        _ if len < abi::EI_NIDENT as u64 => "it is not a shared library".into(),
        ParseError::BadOffset(end) => truncated(len, end),
        error => format!("it is damaged: {error}"),
    };
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).map_err(damaged)?;
    if elf.ehdr.e_type != abi::ET_DYN {
        return Err("it is not a shared library".into());
    }
    let machine = elf.ehdr.e_machine;
    if own_machine().is_some_and(|own| own != machine) {
        let name = elf::to_str::e_machine_to_human_str(machine).unwrap_or("unknown");
        return Err(format!("it was built for another processor ({name}), and this is {ARCH}"));
    }
    let ends = elf.segments().iter().map(|segment| segment.p_offset.saturating_add(segment.p_filesz));
    if let Some(end) = ends.max().filter(|&end| end > len) {
        return Err(truncated(len, end));
    }
    // A library may be stripped of the section headers that lead to its symbols.
    let Some((symbols, names)) = elf.dynamic_symbol_table().map_err(damaged)? else { return Ok(()) };
    let mut defined =
        symbols.iter().filter(|symbol| !symbol.is_undefined()).flat_map(|it| names.get(it.st_name as usize));
    let is_open_mpi = |name: &str| name.starts_with("mca_") && name.ends_with("_component");
    let mut foreign = false;
    if defined.by_ref().inspect(|name| foreign |= is_open_mpi(name)).any(|name| name == EXPORT) {
        Ok(())
    } else if foreign {
        Err("it is a plugin for Open MPI, whose interface is not Ferry's".into())
    } else {
        Err(not_a_plugin())
    }
}

pub(crate) fn not_a_plugin() -> String {
    format!("it is not a Ferry plugin: it does not export {EXPORT}")
}

fn truncated(len: u64, end: u64) -> String {
    format!("it is truncated: it has {len} bytes, and its headers describe {end}")
}

fn own_machine() -> Option<u16> {
    Some(match ARCH {
        "x86_64" => abi::EM_X86_64,
        "aarch64" => abi::EM_AARCH64,
        "powerpc64" => abi::EM_PPC64,
        "riscv64" => abi::EM_RISCV,
        "s390x" => abi::EM_S390,
        _ => return None,
    })
}

//! Generates the entry points from the table of procedures.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ferry_table::{Table, c};

const GLUE: &str = "src/glue";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={GLUE}");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
    // A session leaves an exit handler behind, so the library must stay even if it is closed.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let write = |name, source| {
        fs::write(out.join(name), format!("// @generated from the table of procedures.\n{source}"))
    };
    let table = Table::load();
    write("entries.rs", c::entry_points(&table, &c::Glue::scan(Path::new(GLUE), &table)?))?;

    write("callbacks.rs", c::callback_types(&table))
}

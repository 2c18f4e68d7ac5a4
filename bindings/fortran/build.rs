//! Generates the entry points from the table of procedures.

use std::path::PathBuf;
use std::{env, fs, io};

use ferry_table::{Table, c, fortran};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let table = Table::load();
    [("entries.rs", fortran::entry_points(&table)), ("constants.rs", c::rust_constants(&table))]
        .into_iter()
        .try_for_each(|(name, source)| {
            fs::write(out.join(name), format!("// @generated from the table of procedures.\n{source}"))
        })
}

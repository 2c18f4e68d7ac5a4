//! Generates the plans and the entry points that every layer has, from the table of procedures.

use std::path::PathBuf;
use std::{env, fs, io};

use ferry_table::{Table, layer};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("groups.rs"), layer::groups())?;
    fs::write(out.join("shared.rs"), layer::shared_entries(&Table::load()))
}

//! Generates the constants of the standard ABI from the table.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("constants.rs"), ferry_table::c::rust_constants(&ferry_table::Table::load()))
}

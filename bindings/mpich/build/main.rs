//! Generates the layer's entry points and its translations of constants, from the table of procedures.

mod entries;
mod groups;
mod rules;

use std::path::PathBuf;
use std::{env, fs, io};

use ferry_table::Table;

use crate::groups::Groups;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi.so.12");
    // libmpi_abi keeps pointers to this library's functions, and is never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let write = |name, source| {
        fs::write(out.join(name), format!("// @generated from the table of procedures.\n{source}"))
    };
    let table = Table::load();
    let groups = Groups::load(&table);
    write("groups.rs", groups.source())?;
    write("entries.rs", entries::source(&table, &groups))
}

/// The words of a file, without its comments.
fn words(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.lines().filter_map(|line| line.split('#').next()).flat_map(str::split_whitespace)
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

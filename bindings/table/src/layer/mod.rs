//! The generators of the layers that offer other ABIs over the standard one.
//!
//! The engine, `ferry-layer`, includes what is the same for every ABI, and is compiled once. Each layer includes
//! what [`build`] writes.

mod entries;
mod groups;
mod quick;
mod rules;
mod values;

use std::path::PathBuf;
use std::{env, fs, io};

pub use entries::shared_entries;
pub use groups::groups;

use crate::{Abi, Table};

/// The build script of the layer for `abi`. It writes what `ferry_layer::library!` includes.
pub fn build(abi: Abi) -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", abi.sonames().next().unwrap_or_default());
    // libmpi_abi keeps pointers to this library's functions, and is never unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let table = Table::load_for(abi);
    let parts = [values::values, quick::entries, entries::extensions, crate::fortran::of_layer];
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(out.join("library.rs"), parts.map(|part| part(&table)).concat())
}

/// An exported function of `arity` words.
fn export(name: &str, arity: usize, returns: &str, body: &str) -> String {
    format!(
        "#[unsafe(no_mangle)] pub unsafe extern \"C\" fn {name}({}) -> {returns} {{ {body} }}\n",
        parameters(arity)
    )
}

/// The same under its own name and its profiling name.
fn export_both(name: &str, arity: usize, returns: &str, body: &str) -> String {
    export(name, arity, returns, body) + &export(&format!("P{name}"), arity, returns, body)
}

fn parameters(arity: usize) -> String {
    crate::list((0..arity).map(|index| format!("a{index}: Word")))
}

fn arguments(arity: usize) -> String {
    crate::list((0..arity).map(|index| format!("a{index}")))
}

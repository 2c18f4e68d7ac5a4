//! `mpif.h`, and the constants of the modules. The text suits fixed form and free form alike.

use super::{HANDLES, Module};
use crate::{Constant, Table};

/// The constants that follow the size of a default integer, with their values where that is 8.
const WIDE: &[(&str, i64)] = &[("INTEGER", 729), ("LOGICAL", 728), ("2INTEGER", 563)];

/// The text of `mpif.h`.
pub fn header(table: &Table, integer: usize) -> String {
    let mut text = format!(
        "! The mpif.h of Ferry, for default integers of {integer} bytes.\n! @generated from the table of procedures.\n"
    );
    text += &numbers(table, integer);
    text += &handles(table, integer, Module::Mpi);
    text += &support(integer, false);
    text += &sentinels(integer, Module::Mpi);
    text += &callbacks(table, Module::Mpi);
    for function in Module::Mpi.procedures(table).filter(|procedure| procedure.returns.is_some()) {
        let kind =
            if function.returns.is_some_and(|kind| kind.name == "double") { "real" } else { "integer" };
        let name = function.name;
        text += &format!("      {kind}(8) MPI_{name}, PMPI_{name}\n      external MPI_{name}, PMPI_{name}\n");
    }
    text
}

/// The integers that are not handles.
pub(super) fn numbers(table: &Table, integer: usize) -> String {
    let of_c = table.constants.iter().filter(|it| !it.name.starts_with("T_") && it.group != "f_status");
    let of_c = of_c.filter_map(|&Constant { name, value, c_type, .. }| match c_type {
        "int" => Some((integer, name, value)),
        "MPI_Offset" => Some((8, name, value)),
        _ => None,
    });
    let kinds =
        [("ADDRESS_KIND", 8), ("COUNT_KIND", 8), ("OFFSET_KIND", 8), ("INTEGER_KIND", integer as i64)];
    let status = [("STATUS_SIZE", 8), ("SOURCE", 1), ("TAG", 2), ("ERROR", 3)];
    let own = kinds.into_iter().chain(status).map(|(name, value)| (integer, name, value));
    own.chain(of_c).map(|(size, name, value)| parameter(&format!("integer({size})"), name, value)).collect()
}

pub(super) fn handles(table: &Table, integer: usize, module: Module) -> String {
    let declare = |&Constant { name, value, c_type, .. }: &Constant| {
        HANDLES.iter().find(|handle| c_type.strip_prefix("MPI_") == Some(handle))?;
        let value = WIDE.iter().find(|wide| integer == 8 && wide.0 == name).map_or(value, |wide| wide.1);
        Some(match module {
            Module::Mpi => parameter(&format!("integer({integer})"), name, value),
            Module::F08 => parameter(&format!("type({c_type})"), name, format_args!("{c_type}({value})")),
        })
    };
    table.constants.iter().filter_map(declare).collect()
}

/// The constants that say whether array sections are safe in nonblocking calls.
pub(super) fn support(integer: usize, supported: bool) -> String {
    ["SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING"]
        .map(|name| parameter(&format!("logical({integer})"), name, format_args!(".{supported}.")))
        .concat()
}

/// The common block of 32 integers' room that the library's `Abi::new` describes.
pub(super) fn sentinels(integer: usize, module: Module) -> String {
    let (number, text) = (&format!("integer({integer})"), &format!("character({integer})"));
    let (status, one, many) = match module {
        Module::Mpi => (number, "(MPI_STATUS_SIZE)", "(MPI_STATUS_SIZE, 1)"),
        Module::F08 => (&"type(MPI_Status)".into(), "", "(1)"),
    };
    let variables = [
        (status, "STATUS_IGNORE", one),
        (status, "STATUSES_IGNORE", many),
        (number, "BOTTOM", ""),
        (number, "IN_PLACE", ""),
        (number, "BUFFER_AUTOMATIC", ""),
        (number, "UNWEIGHTED", "(1)"),
        (number, "WEIGHTS_EMPTY", "(1)"),
        (number, "ERRCODES_IGNORE", "(9)"),
        (text, "ARGV_NULL", "(1)"),
        (text, "ARGVS_NULL", "(1, 1)"),
    ];
    variables
        .map(|(kind, name, bounds)| {
            format!("      {kind} MPI_{name}{bounds}\n      common /ferry_sentinels/ MPI_{name}\n")
        })
        .concat()
}

/// The predefined callbacks.
pub(super) fn callbacks(table: &Table, module: Module) -> String {
    let declare = |Constant { name, c_type, .. }: &Constant| {
        let interface = c_type.trim_end_matches(" *");
        let callback =
            table.callbacks.iter().find(|callback| interface.strip_prefix("MPI_") == Some(callback.name));
        match module {
            Module::Mpi => callback.map(|_| format!("      external MPI_{name}\n")),
            Module::F08 if callback.is_some_and(|callback| !module.has(callback)) => None,
            Module::F08 => Some(format!("      procedure({interface}) MPI_{name}\n")),
        }
    };
    table.constants.iter().filter(|constant| constant.group == "callback").filter_map(declare).collect()
}

fn parameter(kind: &str, name: &str, value: impl std::fmt::Display) -> String {
    format!("      {kind} MPI_{name}\n      parameter (MPI_{name} = {value})\n")
}

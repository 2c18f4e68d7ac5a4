//! Finding the hand-written function behind each procedure.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use crate::{Mark, Procedure, Table};

/// The public functions of the modules in one folder.
///
/// A procedure is built when one of them has its name in lower case, as `comm_rank` for `MPI_Comm_rank`.
pub struct Glue(HashMap<String, String>);

impl Glue {
    /// Reads the modules in `folder`. It relies on rustfmt, which puts a module's items at the start of a line.
    pub fn scan(folder: &Path, table: &Table) -> io::Result<Self> {
        let mut modules: HashMap<_, Option<String>> =
            table.c_procedures().map(|procedure| (procedure.name.to_lowercase(), None)).collect();
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            let Some(module) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".rs")) else {
                continue;
            };
            for name in fs::read_to_string(&file)?.lines().filter_map(function_name) {
                if let Some(other) = modules.get_mut(name).and_then(|slot| slot.replace(module.to_owned())) {
                    return Err(io::Error::other(format!("both {other}.rs and {module}.rs define `{name}`")));
                }
            }
        }
        Ok(Self(modules.into_iter().filter_map(|(name, module)| Some((name, module?))).collect()))
    }

    /// The path of a procedure's glue from the folder, as in `p2p::send`.
    pub fn find(&self, procedure: &Procedure) -> Option<String> {
        let name = procedure.name.to_lowercase();
        self.0.get(&name).map(|module| format!("{module}::{name}"))
    }

    /// Whether calling a procedure does what the standard says.
    pub fn builds(&self, procedure: &Procedure) -> bool {
        procedure.is(Mark::Cast) || self.find(procedure).is_some()
    }
}

/// The name that `pub fn NAME(`, `pub unsafe fn NAME(` or `pub use OTHER as NAME;` defines.
fn function_name(line: &str) -> Option<&str> {
    let item = line.strip_prefix("pub ")?;
    let rest = match item.strip_prefix("use ") {
        Some(import) => import.split_once(" as ")?.1,
        None => item.strip_prefix("unsafe ").unwrap_or(item).strip_prefix("fn ")?,
    };
    rest.split(['(', '<', ';']).next()
}

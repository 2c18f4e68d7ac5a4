//! Finding the hand-written function behind each procedure.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, io};

use crate::{Procedure, Table};

/// The functions that carry out procedures, in the modules of one folder.
///
/// A procedure's glue is the public function there that has its name in lower case, as `comm_rank` for
/// `MPI_Comm_rank`.
pub struct Glue(HashMap<String, Function>);

/// What an entry point needs to know about its glue.
pub(super) struct Function {
    pub module: String,
    /// The type of each of its parameters.
    pub types: Vec<String>,
}

impl Glue {
    /// Reads the modules in `folder`. It relies on rustfmt, which puts a module's items at the start of a line.
    pub fn scan(folder: &Path, table: &Table) -> io::Result<Self> {
        let wanted: HashSet<_> =
            table.c_procedures().map(|procedure| procedure.name.to_lowercase()).collect();
        let mut found = HashMap::new();
        for entry in fs::read_dir(folder)? {
            let file = entry?.path();
            let Some(module) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".rs")) else {
                continue;
            };
            let text = fs::read_to_string(&file)?;
            for (name, parameters) in
                text.split("\npub ").filter_map(signature).filter(|(name, _)| wanted.contains(*name))
            {
                let function = Function { module: module.to_owned(), types: types(parameters) };
                if let Some(Function { module: other, .. }) = found.insert(name.to_owned(), function) {
                    return Err(io::Error::other(format!("both {other}.rs and {module}.rs define `{name}`")));
                }
            }
        }
        Ok(Self(found))
    }

    pub(super) fn find(&self, procedure: &Procedure) -> Option<&Function> {
        self.0.get(&procedure.name.to_lowercase())
    }
}

/// The name and the parameters, if `item` starts with a function.
fn signature(item: &str) -> Option<(&str, &str)> {
    let (name, rest) = item.strip_prefix("unsafe ").unwrap_or(item).strip_prefix("fn ")?.split_once('(')?;
    Some((name, rest.split_once('{')?.0))
}

/// What follows each `: `, as far as the next comma. That is enough of a type to recognise it.
fn types(parameters: &str) -> Vec<String> {
    let ends = parameters.split(": ").skip(1);
    ends.filter_map(|rest| rest.split([',', ')']).next()).map(|text| text.trim().to_owned()).collect()
}

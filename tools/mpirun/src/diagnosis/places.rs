//! From a rank's stack to the MPI call and the line of the program that made it.
//!
//! The files are read here, on mpirun's host, and only when there is something to report.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use addr2line::Loader;
use ferry_control::note::{Frame, Site};

/// The crates between a Rust program and the runtime that is linked into it.
const LIBRARY_CRATES: [&str; 7] =
    ["ferry_runtime::", "ferry_core::", "ferry_mca::", "ferry_mpi::", "core::", "alloc::", "std::"];

#[derive(Default)]
pub struct Places {
    stacks: HashMap<(u32, Site), Vec<Frame>>,
    files: HashMap<OsString, Option<Loader>>,
    functions: HashMap<Frame, Vec<Function>>,
}

/// A call, and where it was made. Either may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    call: Option<String>,
    origin: Option<String>,
}

/// A function that is on the stack, or is inlined into one that is.
struct Function {
    name: String,
    line: Option<String>,
}

impl Places {
    pub fn define(&mut self, rank: u32, site: Site, frames: Vec<Frame>) {
        self.stacks.insert((rank, site), frames);
    }

    pub fn find(&mut self, rank: u32, site: Option<Site>) -> Place {
        let mut place = Place::default();
        for frame in site.and_then(|site| self.stacks.get(&(rank, site))).into_iter().flatten() {
            let file = Path::new(&frame.file).file_name().unwrap_or_default().to_string_lossy();
            let functions = self.functions.entry(frame.clone()).or_insert_with(|| {
                let loader =
                    self.files.entry(frame.file.clone()).or_insert_with(|| Loader::new(&frame.file).ok());
                functions_at(loader.as_ref(), frame.address)
            });
            for Function { name, line } in functions.iter() {
                let path = name.trim_start_matches(['<', '&']);
                if frame.is_in_binding() || LIBRARY_CRATES.iter().any(|stem| path.starts_with(stem)) {
                    place.call = c_call(name).or_else(|| rust_call(name)).or(place.call);
                    continue;
                }
                let function = if name.is_empty() { String::new() } else { format!(" in {name}") };
                let at = line.clone().unwrap_or_else(|| format!("{file}+{:#x}{function}", frame.address));
                return Place { origin: Some(at), ..place };
            }
        }
        place
    }
}

impl Place {
    pub fn is_known(&self) -> bool {
        *self != Self::default()
    }
}

/// Such as "MPI_Recv at ring.c:12".
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.call.as_deref().unwrap_or("an MPI call"))?;
        self.origin.as_ref().map_or(Ok(()), |origin| write!(f, " at {origin}"))
    }
}

/// Innermost first. There is always one, even if nothing is known of it.
fn functions_at(loader: Option<&Loader>, address: u64) -> Vec<Function> {
    let symbol = loader.and_then(|loader| loader.find_symbol(address)).unwrap_or_default();
    let symbol = addr2line::demangle_auto(symbol.into(), None).into_owned();
    let mut functions = Vec::new();
    if let Some(mut frames) = loader.and_then(|loader| loader.find_frames(address).ok()) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.and_then(|function| Some(function.demangle().ok()?.into_owned()));
            let line =
                frame.location.and_then(|at| Some(format!("{}:{}", shortened(at.file?).display(), at.line?)));
            functions.push(Function { name: name.unwrap_or_else(|| symbol.clone()), line });
        }
    }
    if functions.is_empty() {
        functions.push(Function { name: symbol, line: None });
    }
    functions
}

/// A file in the working directory is named from there.
fn shortened(file: &str) -> &Path {
    let file = Path::new(file);
    std::env::current_dir().ok().and_then(|here| file.strip_prefix(here).ok()).unwrap_or(file)
}

/// The procedure of one of the C library's entry points, which every other library calls.
fn c_call(function: &str) -> Option<String> {
    let name = function.split("::").find_map(|part| part.strip_prefix("shared_"))?;
    name.starts_with("MPI_").then(|| name.strip_suffix("_c").unwrap_or(name).into())
}

fn rust_call(function: &str) -> Option<String> {
    let name = function.rsplit("::").find(|part| !part.starts_with(['{', '<']))?;
    function.trim_start_matches('<').starts_with("ferry_mpi::").then(|| name.into())
}

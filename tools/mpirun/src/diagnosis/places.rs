//! From a rank's stack to the MPI call and the line of the program that made it.
//!
//! The files are read here, on mpirun's host, and only when there is something to report.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use addr2line::Loader;
use ferry_control::note::{Frame, Site};

use super::names;

/// The crates between a Rust program and the runtime that is linked into it.
const LIBRARY_CRATES: [&str; 7] =
    ["ferry_runtime::", "ferry_core::", "ferry_mca::", "ferry_mpi::", "core::", "alloc::", "std::"];

#[derive(Default)]
pub struct Places {
    stacks: HashMap<(u32, Site), Vec<Frame>>,
    symbols: Symbols,
}

#[derive(Default)]
struct Symbols {
    files: HashMap<OsString, Option<Loader>>,
    functions: HashMap<Frame, Vec<Function>>,
}

/// A call, and where it was made. Either may be unknown.
///
/// Places are equal if they may be one line of the source. Without lines, the copies that a compiler makes
/// of a call cannot be told from other calls of that procedure in the same function.
#[derive(Clone, Debug, Default)]
pub struct Place {
    call: Option<String>,
    origin: Option<String>,
    source: String,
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
            for function in self.symbols.at(frame) {
                if function.is_in_library(frame) {
                    place.call = function.call().or(place.call);
                    continue;
                }
                let named = Some(&function.name).filter(|name| !name.is_empty());
                let suffix = named.map(|name| format!(" in {name}")).unwrap_or_default();
                let origin = function.line.clone().unwrap_or_else(|| address(frame) + &suffix);
                let source = named
                    .filter(|_| function.line.is_none())
                    .map_or(origin.clone(), |name| names::stem(name));
                return Place { origin: Some(origin), source, ..place };
            }
        }
        place
    }

    /// A line for each function of a stack, from the innermost out to `main`.
    pub fn backtrace(&mut self, frames: &[Frame]) -> Vec<String> {
        let (mut lines, mut was_in_library) = (Vec::new(), false);
        'frames: for frame in frames {
            for function in self.symbols.at(frame) {
                // Of Ferry's own functions, the one that crashed and the MPI call say enough.
                let in_library = function.is_in_library(frame);
                let call = function.call().filter(|_| in_library);
                if !(std::mem::replace(&mut was_in_library, in_library) && in_library && call.is_none()) {
                    let name = call.as_deref().unwrap_or(&function.name);
                    let place = function
                        .line
                        .as_ref()
                        .map_or(format!("in {}", address(frame)), |line| format!("at {line}"));
                    lines.push(format!("{name} {place}").trim_start().to_owned());
                }
                if function.name == "main" {
                    break 'frames;
                }
            }
        }
        let line = |same: &[String]| {
            if same.len() > 1 { format!("{} ({} times)", same[0], same.len()) } else { same[0].clone() }
        };
        lines.chunk_by(String::eq).map(line).collect()
    }
}

impl Symbols {
    fn at(&mut self, frame: &Frame) -> &[Function] {
        self.functions.entry(frame.clone()).or_insert_with(|| {
            let loader =
                self.files.entry(frame.file.clone()).or_insert_with(|| Loader::new(&frame.file).ok());
            functions_at(loader.as_ref(), frame.address)
        })
    }
}

impl Function {
    fn is_in_library(&self, frame: &Frame) -> bool {
        let path = self.name.trim_start_matches(['<', '&']);
        // Rust's names have no parameters, and C++ has a `std` too.
        frame.is_in_binding()
            || (!path.ends_with(')') && LIBRARY_CRATES.iter().any(|stem| path.starts_with(stem)))
    }

    /// The MPI call that a function of the library's is.
    fn call(&self) -> Option<String> {
        c_call(&self.name).or_else(|| rust_call(&self.name))
    }
}

impl Place {
    pub fn is_known(&self) -> bool {
        *self != Self::default()
    }

    pub fn call(&self) -> Option<&str> {
        self.call.as_deref()
    }
}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.call, &self.source).cmp(&(&other.call, &other.source))
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Place {}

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
    let symbol = names::demangle(symbol);
    let mut functions = Vec::new();
    if let Some(mut frames) = loader.and_then(|loader| loader.find_frames(address).ok()) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.and_then(|function| Some(names::demangle(&function.raw_name().ok()?)));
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

/// Such as "solver+0x1a2b".
fn address(frame: &Frame) -> String {
    format!("{}+{:#x}", Path::new(&frame.file).file_name().unwrap_or_default().display(), frame.address)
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

//! Instruction counts, which unlike times are the same on a busy machine.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::{TempDir, have, scratch};

/// Counts the instructions that one process spends in one function, callees included.
pub struct Callgrind {
    function: &'static str,
    folder: TempDir,
}

impl Callgrind {
    /// Where valgrind is missing, this [`skip`](crate::skip)s the test.
    #[track_caller]
    pub fn new(function: &'static str) -> Option<Self> {
        have("valgrind", "valgrind").then(|| Self { function, folder: scratch() })
    }

    /// The words that go before the program.
    pub fn command(&self) -> [OsString; 5] {
        let mut output = OsString::from("--callgrind-out-file=");
        output.push(self.output());
        let function = format!("--toggle-collect={}", self.function);
        ["valgrind".into(), "-q".into(), "--tool=callgrind".into(), function.into(), output]
    }

    /// The count of the last run.
    pub fn instructions(&self) -> u64 {
        let text = std::fs::read_to_string(self.output()).unwrap();
        text.lines().find_map(|line| line.strip_prefix("totals: ")?.parse().ok()).unwrap()
    }

    fn output(&self) -> PathBuf {
        self.folder.path().join("counts")
    }
}

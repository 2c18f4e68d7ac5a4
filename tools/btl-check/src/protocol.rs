//! The messages between the checker and its processes, on their standard input and output.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What the checker tells a process.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Always the first.
    Begin(Setup),
    /// What each rank gave in its latest [`Report::Share`].
    Shared(Vec<Vec<u8>>),
    /// Time is up. The answer is [`Report::Stuck`].
    Explain,
}

/// What a process tells the checker.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// It waits for [`Order::Shared`].
    Share(Vec<u8>),
    /// What it is waiting for, unless that is just the other processes.
    Stuck(Option<String>),
    /// How the transport broke a rule.
    Failed(String),
    /// It has closed the transport, and will exit.
    Ended(Finding),
}

/// The result of a process that saw no rule broken.
#[derive(Serialize, Deserialize)]
pub enum Finding {
    Kept,
    /// Why the rule does not apply.
    Skipped(String),
    /// The result of a survey.
    Reaches {
        itself: bool,
        other: bool,
    },
}

/// One process's part.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub subject: Subject,
    pub settings: Vec<(String, String)>,
    /// The check's name, or `None` for a survey of whom the transport reaches.
    pub check: Option<String>,
    pub job: u64,
    pub rank: u32,
    /// Each rank's host.
    pub hosts: Vec<u32>,
}

/// The transport to check.
#[derive(Clone, Serialize, Deserialize)]
pub enum Subject {
    File(PathBuf),
    Name(String),
}

impl Finding {
    pub fn skipped(self) -> Option<String> {
        if let Self::Skipped(reason) = self { Some(reason) } else { None }
    }
}

pub fn write(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&ferry_control::frame::encode(message)?)
}

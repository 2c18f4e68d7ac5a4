//! The tests that Ferry is not meant to pass, from the files of `tests/conformance/mpich/`.
//!
//! A line is `PART: extension: REASON` or `PART: not required: REASON`. Such a test is run only when
//! it is asked for by name.

use std::fs;

use anyhow::{Result, bail};

use super::Context;
use super::list::Test;

pub struct Exceptions {
    parts: Vec<String>,
}

impl Exceptions {
    pub fn read(context: &Context) -> Result<Self> {
        let mut parts = Vec::new();
        for file in fs::read_dir(context.root.join("tests/conformance/mpich"))? {
            let file = file?.path();
            let text = fs::read_to_string(&file)?;
            for (index, line) in text.lines().enumerate() {
                match line.splitn(3, ": ").collect::<Vec<_>>()[..] {
                    _ if line.is_empty() || line.starts_with('#') => {}
                    [part, "extension" | "not required", _] => parts.push(part.to_owned()),
                    _ => bail!(
                        "{}:{}: write `PART: extension: REASON` or `PART: not required: REASON`",
                        file.display(),
                        index + 1
                    ),
                }
            }
        }
        Ok(Self { parts })
    }

    pub fn covers(&self, test: &Test) -> bool {
        self.parts.iter().any(|part| test.is_in(part))
    }
}

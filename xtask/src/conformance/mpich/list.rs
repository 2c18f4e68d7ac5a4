//! The suite's lists. A line names a folder with lists of its own, or a test: `PROGRAM RANKS KEY=VALUE...`.

use std::fs;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result};

/// The suite's own default.
const SECONDS: u32 = 180;

/// One run of one program.
pub struct Test {
    /// The program, its number of ranks, its arguments and its variables.
    pub name: String,
    /// From the top of the suite.
    pub program: String,
    pub ranks: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub seconds: u32,
    must_fail: bool,
}

impl Test {
    /// The tests that the lists of `folder`, below `top`, lead to. `folder` is empty or ends in a slash.
    pub fn all(top: &Path, folder: &str) -> Result<Vec<Self>> {
        let mut tests = Vec::new();
        // `testlist.cvar` only repeats tests under each of MPICH's own algorithms.
        for list in ["testlist", "testlist.dtp"].map(|list| top.join(folder).join(list)) {
            if !list.exists() {
                continue;
            }
            for line in fs::read_to_string(&list)?.lines() {
                let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
                let Some(path) = words.next().map(|first| format!("{folder}{first}")) else { continue };
                if top.join(&path).is_dir() {
                    tests.extend(Self::all(top, &format!("{path}/"))?);
                } else {
                    tests.push(Self::parse(path, words).with_context(|| format!("in {}", list.display()))?);
                }
            }
        }
        Ok(tests)
    }

    /// Whether `part` is one of its folders, its program, or more of the first words of its name.
    pub fn is_in(&self, part: &str) -> bool {
        let rest = self.name.strip_prefix(part.trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '/']))
    }

    pub fn top_folder(&self) -> &str {
        self.program.split_once('/').unwrap_or_default().0
    }

    pub fn folder(&self) -> &str {
        self.program.rsplit_once('/').unwrap_or_default().0
    }

    pub fn file(&self) -> &str {
        self.program.rsplit_once('/').unwrap_or_default().1
    }

    /// The suite's rule: a test says "No Errors" and nothing else, unless its job must fail.
    pub fn accepts(&self, status: ExitStatus, output: &str) -> bool {
        if self.must_fail {
            return !status.success();
        }
        let said: Vec<_> = output.lines().map(str::trim).filter(|line| *line != "Test Passed").collect();
        status.success() && matches!(said[..], ["No Errors" | "No errors"])
    }

    fn parse<'a>(program: String, mut words: impl Iterator<Item = &'a str>) -> Result<Self> {
        let ranks = words.next().unwrap_or("2").to_owned();
        let (name, arguments, variables) = (format!("{program} {ranks}"), Vec::new(), Vec::new());
        let mut test =
            Self { name, program, ranks, arguments, variables, seconds: SECONDS, must_fail: false };
        for (key, value) in words.filter_map(|word| word.split_once('=')) {
            match key {
                "arg" => test.arguments.push(value.into()),
                "env" => test.variables.extend(value.split_once('=').map(|(a, b)| (a.into(), b.into()))),
                "timeLimit" => test.seconds = value.parse()?,
                "resultTest" => test.must_fail = true,
                _ => {}
            }
            if ["arg", "env"].contains(&key) {
                test.name += &format!(" {value}");
            }
        }
        Ok(test)
    }
}

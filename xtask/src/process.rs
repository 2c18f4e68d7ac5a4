//! Running other programs.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a command to its end, and turns a failure into an error that names it.
pub trait Checked {
    /// Lets the command write to our own output.
    fn check(&mut self) -> Result<()>;

    /// Returns the command's standard output.
    fn read(&mut self) -> Result<String>;
}

impl Checked for Command {
    fn check(&mut self) -> Result<()> {
        let status =
            self.status().with_context(|| format!("cannot start {}", self.get_program().display()))?;
        ensure!(status.success(), "{} failed ({status})", describe(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start {}", self.get_program().display()))?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(output.status.success(), "{} failed ({})\n{text}", describe(self), output.status);
        Ok(text)
    }
}

/// The program and its arguments, without the environment.
fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

//! Running a command under a time-out.

use std::ffi::OsStr;
use std::fmt;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// How long a command that is told to end gets to end its own children.
const GRACE: Duration = Duration::from_secs(5);

/// A command that has not started.
#[must_use]
pub struct Run {
    command: Command,
    input: Option<Vec<u8>>,
    limit: Duration,
}

/// A command that has started. Dropping it ends the command.
pub struct Running {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    started: Instant,
    limit: Duration,
}

/// What a command did. Its `Display` shows everything, for the message of an assertion.
pub struct Outcome {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// How long it ran.
    pub elapsed: Duration,
    description: String,
}

impl Run {
    /// A run of `program`, with no input and a time-out of a minute.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        // Cargo points this at its own output, where it would win over a program's rpath.
        command.env_remove("LD_LIBRARY_PATH");
        Self { command, input: None, limit: Duration::from_secs(60) }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets the working folder.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Pipes these bytes to the command.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Replaces the time-out.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Makes the command the last arguments of `wrapper`.
    pub(crate) fn under(self, wrapper: Self) -> Self {
        let mut command = wrapper.command;
        command.arg(self.command.get_program()).args(self.command.get_args());
        command.envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = self.command.get_current_dir() {
            command.current_dir(folder);
        }
        Self { command, ..self }
    }

    /// Starts the command in a process group of its own.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        let description = format!("{:?}", self.command);
        // Files, unlike pipes, need no reader and cannot be held open by a stray process.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::Builder::new().append(true).tempfile().unwrap());
        self.command
            .stdout(stdout.as_file().try_clone().unwrap())
            .stderr(stderr.as_file().try_clone().unwrap());
        self.command.stdin(if self.input.is_some() { Stdio::piped() } else { Stdio::null() });
        let spawned = self.command.process_group(0).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        if let (Some(input), Some(mut pipe)) = (self.input, child.stdin.take()) {
            // A command may end without reading its input.
            thread::spawn(move || drop(pipe.write_all(&input)));
        }
        Running { child, description, stdout, stderr, started: Instant::now(), limit: self.limit }
    }

    /// Runs the command to its end, whatever its status.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs the command, which must succeed.
    #[track_caller]
    pub fn passes(self) -> Outcome {
        self.run().exited_with(0)
    }

    /// Runs the command, which must fail.
    #[track_caller]
    pub fn fails(self) -> Outcome {
        self.run().failed()
    }
}

impl Running {
    /// The process.
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Sends a signal to the process alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Waits until the standard output so far satisfies `ready`, and returns it.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, ready: impl Fn(&str) -> bool) -> String {
        loop {
            let ended = self.wait_until(Instant::now() + POLL_INTERVAL).is_some();
            let stdout = text(&self.stdout);
            if ready(&stdout) {
                return stdout;
            }
            assert!(!ended && self.started.elapsed() < self.limit, "the output never came\n{}", self.end());
        }
    }

    /// Waits for the end. Running past the time-out fails the test.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let in_time = self.wait_until(self.started + self.limit).is_some();
        let outcome = self.end();
        assert!(in_time, "timed out after {:?}\n{outcome}", self.limit);
        outcome
    }

    fn wait_until(&mut self, deadline: Instant) -> Option<ExitStatus> {
        loop {
            let status = self.child.try_wait().unwrap();
            if status.is_some() || Instant::now() >= deadline {
                return status;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn stop(&mut self) -> ExitStatus {
        for (patience, signal) in [(Duration::ZERO, Signal::TERM), (GRACE, Signal::KILL)] {
            if self.wait_until(Instant::now() + patience).is_none() {
                // The group may empty at any moment, which is the aim.
                let _ = kill_process_group(self.pid(), signal);
            }
        }
        self.child.wait().unwrap()
    }

    fn end(&mut self) -> Outcome {
        Outcome {
            status: self.stop(),
            stdout: text(&self.stdout),
            stderr: text(&self.stderr),
            elapsed: self.started.elapsed(),
            description: self.description.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Outcome {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exited_with(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit status {code}\n{self}");
        self
    }

    /// Asserts that the command did not succeed.
    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(!self.status.success(), "expected a failure\n{self}");
        self
    }

    /// Asserts that the standard output contains `text`.
    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} in the standard output\n{self}");
        self
    }

    /// Asserts that the standard error contains `text`.
    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} in the standard error\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { description, status, stdout, stderr, .. } = self;
        write!(f, "{description}\n{status}\n--- stdout\n{stdout:.8000}\n--- stderr\n{stderr:.8000}")
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned()
}

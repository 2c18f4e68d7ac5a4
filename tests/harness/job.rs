//! Runs under `mpirun`.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use crate::{Cluster, Outcome, Run, Running, tool};

/// One program under the installation's `mpirun`. For anything else, start from `tool("mpirun")`.
#[must_use]
pub struct Job {
    mpirun: Run,
    /// The program and its arguments, which go after all of mpirun's flags.
    command: Vec<OsString>,
}

/// A way for the ranks of one host to talk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transport {
    /// The component's name, as in `--mca btl NAME`.
    pub name: &'static str,
    pub(crate) settings: &'static [(&'static str, &'static str)],
    pub(crate) variables: &'static [(&'static str, &'static str)],
}

impl Transport {
    /// Shared memory.
    pub const SHM: Self = Self { name: "shm", settings: &[], variables: &[] };
    /// TCP over the loopback interface.
    pub const TCP: Self = Self { name: "tcp", settings: &[("btl_tcp_if_include", "lo")], variables: &[] };
    /// QUIC over the loopback interface.
    pub const QUIC: Self = Self { name: "quic", settings: &[("btl_quic_if_include", "lo")], variables: &[] };
    /// Three private hosts, started over ssh, with shared memory within each and TCP between them.
    const HOSTS: Self = Self { name: "shm,tcp", settings: &[], variables: &[] };

    /// The transports that every test runs over. `FERRY_TEST_HOSTS` asks for three private hosts instead,
    /// `FERRY_TEST_OFI` for those of [`ofi`](Self::ofi), and `FERRY_TEST_UCX` for those of [`ucx`](Self::ucx).
    pub fn all() -> Vec<Self> {
        if std::env::var_os("FERRY_TEST_HOSTS").is_some() {
            return vec![Self::HOSTS];
        }
        if std::env::var_os("FERRY_TEST_OFI").is_some() {
            return Self::ofi();
        }
        if std::env::var_os("FERRY_TEST_UCX").is_some() {
            return Self::ucx();
        }
        vec![Self::SHM, Self::TCP, Self::QUIC]
    }

    /// A run of `ferry-btl-check` on it. Each check has a time-out of its own, and a loaded machine is slow for them all.
    pub fn contract(self) -> Run {
        let settings = self.settings.iter().flat_map(|&(name, value)| ["--mca", name, value]);
        let check = tool("ferry-btl-check").arg(self.name).args(settings).timeout(Duration::from_secs(300));
        self.variables.iter().fold(check, |check, (name, value)| check.env(name, value))
    }
}

impl Job {
    /// A job of `ranks` copies of any program.
    pub fn new(program: impl AsRef<OsStr>, ranks: usize) -> Self {
        Self {
            mpirun: tool("mpirun").arg("-n").arg(ranks.to_string()),
            command: vec![program.as_ref().into()],
        }
    }

    /// Uses only this transport.
    pub fn over(self, transport: Transport) -> Self {
        let mut job = self.mca("btl", transport.name);
        if transport == Transport::HOSTS {
            job = job.across(&Cluster::new(3).expect("FERRY_TEST_HOSTS is set"));
        }
        let job = transport.variables.iter().fold(job, |job, (name, value)| job.env(name, value));
        transport.settings.iter().fold(job, |job, (name, value)| job.mca(name, value))
    }

    /// Runs on private hosts, dealing the ranks out to each in turn.
    pub fn across(self, cluster: &Cluster) -> Self {
        let job = self.flags(["--host", &cluster.host_list(), "--map-by", "node", "--bind-to", "none"]);
        Self { mpirun: job.mpirun.under(cluster.wrapper()), ..job }
    }

    /// Sets an MCA parameter.
    pub fn mca(self, name: &str, value: impl ToString) -> Self {
        self.flags(["--mca", name, &value.to_string()])
    }

    /// Adds flags for mpirun.
    pub fn flags(self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        Self { mpirun: self.mpirun.args(flags), ..self }
    }

    /// Adds an argument for the program.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments for the program.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets a variable in mpirun's environment.
    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { mpirun: self.mpirun.env(name, value), ..self }
    }

    /// Pipes these bytes to mpirun.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { mpirun: self.mpirun.stdin(input), ..self }
    }

    /// Replaces the usual time-out of a minute.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { mpirun: self.mpirun.timeout(limit), ..self }
    }

    /// Starts the job.
    #[track_caller]
    pub fn spawn(self) -> Running {
        self.mpirun.args(self.command).spawn()
    }

    /// Runs the job to its end, whatever its status.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs the job, which must succeed.
    #[track_caller]
    pub fn passes(self) -> Outcome {
        self.run().exited_with(0)
    }

    /// Runs the job, which must fail.
    #[track_caller]
    pub fn fails(self) -> Outcome {
        self.run().failed()
    }
}

//! Private hosts, made by `tests/testbed/with-hosts`.

use crate::{Run, have, have_file, have_library, prefix, root, skip};

/// Hosts named `node1` and up, which last for one command. It starts on `node1`.
pub struct Cluster {
    hosts: usize,
    slurm: bool,
    /// The counts for `with-cpus`.
    cpus: Option<&'static str>,
}

impl Cluster {
    /// Hosts that reach each other by ssh. Where they cannot be made, this [`skip`]s the test.
    #[track_caller]
    pub fn new(hosts: usize) -> Option<Self> {
        if !have("unshare", "util-linux") {
            return None;
        }
        if !Run::new("unshare").args(["--net", "--mount", "--pid", "--fork", "true"]).run().status.success() {
            skip("private hosts need root, with the right to make namespaces");
            return None;
        }
        let ready = have("ip", "iproute2")
            && have("ps", "procps")
            && have("ssh", "openssh-client")
            && have_file("/usr/sbin/sshd", "openssh-server");
        ready.then_some(Self { hosts, slurm: false, cpus: None })
    }

    /// Hosts that also run Slurm, with four CPUs and four made-up GPUs each.
    #[track_caller]
    pub fn with_slurm(hosts: usize) -> Option<Self> {
        let ready = have("srun", "slurm-client")
            && have_file("/usr/sbin/slurmctld", "slurmctld")
            && have_file("/usr/sbin/slurmd", "slurmd")
            && have_file("/usr/sbin/munged", "munge")
            && have_library("libpmix.so", "libpmix-dev");
        Some(Self { slurm: true, ..ready.then(|| Self::new(hosts))?? })
    }

    /// Gives the first host made-up processors: packages, NUMA nodes, caches, cores and threads, as in "2 1 1 4 2".
    #[track_caller]
    pub fn with_cpus(self, counts: &'static str) -> Option<Self> {
        have("python3", "python3").then_some(Self { cpus: Some(counts), ..self })
    }

    /// A bash script, which stops at its first failing command. The installation is first on its path,
    /// and `$HOSTS` lists the hosts for `--host`. `$AGENT` stands in for ssh, and gives a host the first one's processors.
    pub fn script(&self, script: &str) -> Run {
        let path = format!("{}:{}", prefix().join("bin").display(), std::env::var("PATH").unwrap());
        let bash = Run::new("bash").args(["-euo", "pipefail", "-c", script]);
        bash.env("AGENT", root().join("tests/testbed/enter-host"))
            .env("PATH", path)
            .env("HOSTS", self.host_list())
            .under(self.wrapper())
    }

    pub(crate) fn host_list(&self) -> String {
        (1..=self.hosts).map(|number| format!("node{number}")).collect::<Vec<_>>().join(",")
    }

    pub(crate) fn wrapper(&self) -> Run {
        let run =
            Run::new(root().join("tests/testbed/with-hosts")).arg("--hosts").arg(self.hosts.to_string());
        let run = run.args(self.slurm.then_some("--slurm"));
        run.args(self.cpus.map(|_| root().join("tests/testbed/with-cpus")))
            .args(self.cpus.unwrap_or_default().split_whitespace())
    }
}

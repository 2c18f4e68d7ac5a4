//! The parameters of starting a job. Ranks inherit mpirun's, so both sides must know them all.
#![allow(missing_docs)]

use ferry_core::Param;

pub const BOOT: Param = Param::text(
    c"boot",
    c"",
    c"The ways in which a rank may join its job, or after ^ those it may not: pmi1, pmix, mpirun, singleton",
);
pub const PMIX_LIBRARY: Param = Param::text(
    c"boot_pmix_library",
    c"libpmix.so.2",
    c"The PMIx client library to open under a PMIx launcher",
);

pub const AGENT: Param = Param::text(
    c"plm",
    c"",
    c"The agents that mpirun may reach other hosts with, or after ^ those it may not: slurm, ssh, local",
);
pub const SSH_AGENT: Param =
    Param::text(c"plm_ssh_agent", c"ssh -x", c"The command that runs a command on a host, given those two");
pub const SSH_ARGS: Param = Param::text(c"plm_ssh_args", c"", c"More arguments for plm_ssh_agent");
pub const RSH_AGENT: Param = Param::text(c"plm_rsh_agent", c"", c"An older name for plm_ssh_agent");
pub const RSH_ARGS: Param = Param::text(c"plm_rsh_args", c"", c"An older name for plm_ssh_args");
pub const SLURM_ARGS: Param = Param::text(c"plm_slurm_args", c"", c"More arguments for srun");
pub const FANOUT: Param =
    Param::integer(c"plm_base_fanout", c"32", c"The most daemons that mpirun, or one daemon, starts itself")
        .within(1, 1 << 16);
pub const HOST_TIMEOUT: Param = Param::integer(
    c"plm_base_timeout",
    c"20",
    c"Seconds that a host may take to start its daemon, or be silent, before it is given up",
)
.within(1, 1 << 24);
pub const KILL_GRACE: Param =
    Param::integer(c"plm_base_kill_grace", c"2", c"Seconds between telling a rank to end and killing it")
        .within(0, 1 << 24);

pub const ALL: &[Param] = &[
    BOOT,
    PMIX_LIBRARY,
    AGENT,
    SSH_AGENT,
    SSH_ARGS,
    RSH_AGENT,
    RSH_ARGS,
    SLURM_ARGS,
    FANOUT,
    HOST_TIMEOUT,
    KILL_GRACE,
];

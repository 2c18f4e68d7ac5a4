//! The parameters of starting a job. Ranks inherit mpirun's, so both sides must know them all.
#![allow(missing_docs)]

use ferry_core::Param;

pub const BOOT: Param = Param::text(
    c"boot",
    c"",
    c"The ways in which a rank may join its job, or after ^ those it may not: pmi1, pmix, mpirun, singleton",
);
pub const BOOT_TIMEOUT: Param = Param::integer(
    c"boot_timeout",
    c"600",
    c"Under srun, the seconds that MPI_Init waits for the other ranks before it ends the job; 0 means for ever",
)
.within(0, 1 << 24);
pub const PMIX_LIBRARY: Param = Param::text(
    c"boot_pmix_library",
    c"libpmix.so.2",
    c"The PMIx client library to open under a PMIx launcher",
);

pub const AGENT: Param = Param::text(
    c"plm",
    c"",
    c"The agents that mpirun may reach other hosts with, or after ^ those it may not: slurm, pbs, lsf, sge, ssh, local",
);
pub const SSH_AGENT: Param =
    Param::text(c"plm_ssh_agent", c"ssh -x", c"The command that runs a command on a host, given those two");
pub const SSH_ARGS: Param = Param::text(c"plm_ssh_args", c"", c"More arguments for plm_ssh_agent");
pub const RSH_AGENT: Param = Param::text(c"plm_rsh_agent", c"", c"An older name for plm_ssh_agent");
pub const RSH_ARGS: Param = Param::text(c"plm_rsh_args", c"", c"An older name for plm_ssh_args");
pub const SLURM_ARGS: Param = Param::text(c"plm_slurm_args", c"", c"More arguments for srun");
pub const PBS_AGENT: Param = Param::text(
    c"plm_pbs_agent",
    c"",
    c"The command that starts a task of a PBS job on a host. Empty means pbs_tmrsh, or pbsdsh -h under Torque",
);
pub const LSF_AGENT: Param =
    Param::text(c"plm_lsf_agent", c"blaunch", c"The command that starts a task of an LSF job on a host");
pub const SGE_AGENT: Param = Param::text(
    c"plm_sge_agent",
    c"qrsh -inherit",
    c"The command that starts a task of a Grid Engine job on a host",
);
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

pub const ALLOCATION: Param = Param::text(
    c"ras",
    c"",
    c"The schedulers whose allocation mpirun may use, or after ^ those whose it may not: slurm, pbs, lsf, sge, none",
);
pub const DEFAULT_HOSTFILE: Param = Param::text(
    c"ras_default_hostfile",
    c"",
    c"The host file to use outside an allocation, unless --hostfile names one",
);
pub const MAP_BY: Param =
    Param::text(c"rmaps_base_mapping_policy", c"", c"The default for mpirun's --map-by");
pub const RANK_BY: Param =
    Param::text(c"rmaps_base_ranking_policy", c"", c"The default for mpirun's --rank-by");
pub const BIND_TO: Param =
    Param::text(c"hwloc_base_binding_policy", c"", c"The default for mpirun's --bind-to");
pub const OVERSUBSCRIBE: Param =
    Param::flag(c"rmaps_base_oversubscribe", c"false", c"The same as mpirun's --oversubscribe");
pub const PHYSICAL_RANKFILE: Param = Param::flag(
    c"rmaps_rank_file_physical",
    c"false",
    c"Whether a rank file has the kernel's numbers for CPUs, rather than logical numbers for cores",
);
pub const VARIABLES: Param =
    Param::text(c"mca_base_env_list", c"", c"What to give to mpirun's -x, separated by semicolons");

pub const ALL: &[Param] = &[
    BOOT,
    BOOT_TIMEOUT,
    PMIX_LIBRARY,
    AGENT,
    SSH_AGENT,
    SSH_ARGS,
    RSH_AGENT,
    RSH_ARGS,
    SLURM_ARGS,
    PBS_AGENT,
    LSF_AGENT,
    SGE_AGENT,
    FANOUT,
    HOST_TIMEOUT,
    KILL_GRACE,
    ALLOCATION,
    DEFAULT_HOSTFILE,
    MAP_BY,
    RANK_BY,
    BIND_TO,
    OVERSUBSCRIBE,
    PHYSICAL_RANKFILE,
    VARIABLES,
];

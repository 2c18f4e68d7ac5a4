//! The parameters of starting a job. Ranks inherit mpirun's, so both sides must know them all.
#![allow(missing_docs)]

use ferry_core::Param;
use ferry_mca::{Filter, ParamError, Params, Value};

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

/// Those of `components` that the list in `param` admits. Each has its names, the usual one first.
pub fn select<'a, T>(
    params: &Params,
    param: &Param,
    components: &'a [(&[&str], T)],
) -> Result<Vec<&'a T>, ParamError> {
    let Value { text, source, .. } = params.get(param)?;
    let bad = |problem| ParamError::Value {
        name: param.name().into(),
        text: text.clone(),
        origin: source.clone(),
        problem,
    };
    let filter = Filter::parse(&text).map_err(bad)?;
    let exists = |name: &String| components.iter().any(|(names, _)| names.contains(&name.as_str()));
    if let Some(unknown) = filter.included().iter().find(|name| !exists(name)) {
        let known = components.iter().map(|(names, _)| names[0]).collect::<Vec<_>>().join(", ");
        return Err(bad(format!("there is no component named {unknown}; the known ones are {known}")));
    }
    let admitted = components.iter().filter(|(names, _)| filter.admits(|name| names.contains(&name)));
    Ok(admitted.map(|(_, component)| component).collect())
}

//! Starts daemons as tasks of a PBS, LSF or Grid Engine job, so that the scheduler accounts for them and ends them.
//!
//! These schedulers do not promise to carry a task's standard streams unchanged, so the daemon calls back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use ferry_core::Param;
use ferry_mca::Params;
use ferry_sys::machine;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::{Agent, Daemon, Started};
use crate::message::Variable;
use crate::tree::{Secret, callback};

/// The argument that makes mpirun such a daemon.
pub const FLAG: &str = "--calling-daemon";

/// Schedulers give each host its own.
const DEVICES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tasks {
    /// Runs a command on a host, given those two. Never empty.
    command: Vec<String>,
    /// The variables that the scheduler sets for each task.
    own_variables: Vec<String>,
    manner: Manner,
    ports: [u16; 2],
}

/// How the scheduler runs a task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Manner {
    /// Through a shell, with the caller's standard input.
    Shell,
    /// The same, with the caller's environment too.
    ShellWithEnvironment,
    /// With its arguments as they are, and nothing else of the caller's. The secret comes from the job's cookie.
    Bare,
}

impl Tasks {
    /// `folder` names the variable that has the folder of the scheduler's commands, which need not be on the path.
    pub fn new(
        params: &Params,
        mut command: Vec<String>,
        folder: Option<&str>,
        own: &[&str],
        manner: Manner,
    ) -> Result<Self> {
        let beside = folder
            .and_then(|name| std::env::var(name).ok())
            .map(|folder| Path::new(&folder).join(&command[0]));
        if let Some(program) = beside.filter(|program| program.is_file()) {
            command[0] = program.display().to_string();
        }
        let own_variables = own.iter().chain(&DEVICES).map(|name| name.to_string()).collect();
        Ok(Self { command, own_variables, manner, ports: super::ports(params)? })
    }
}

/// The words of a parameter that holds a command.
pub fn command(params: &Params, param: &Param) -> Result<Vec<String>> {
    let words = super::words(params, param)?;
    ensure!(!words.is_empty(), "{} is empty", param.name());
    Ok(words)
}

#[async_trait(?Send)]
impl Agent for Tasks {
    fn environment(&self) -> Vec<Variable> {
        super::environment_without(&Vec::from_iter(self.own_variables.iter().map(String::as_str)))
    }

    async fn start(&self, host: &str, daemon: &Daemon) -> Result<Started> {
        let salt = (self.manner == Manner::Bare).then(Secret::new).transpose()?.map(|salt| salt.to_hex());
        let secret = salt.as_deref().map_or_else(Secret::new, super::pbs::secret)?;
        let (port, call) = callback::expect(&secret, self.ports)?;
        let path = if salt.is_some() {
            daemon.0.as_bytes().into()
        } else {
            shlex::bytes::try_quote(daemon.0.as_bytes())?
        };
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).arg(host).arg(OsStr::from_bytes(&path));
        command
            .args([FLAG, &machine::host_name(), &port.to_string()])
            .args(&salt)
            .env_remove(Secret::VARIABLE);
        command
            .envs((self.manner == Manner::ShellWithEnvironment).then(|| (Secret::VARIABLE, secret.to_hex())));
        let mut process = super::spawn(&mut command)?;
        if salt.is_none() {
            super::send(&mut process, &(secret.to_hex() + "\n")).await;
        }
        Ok(Started { process, secret, call: Some(call) })
    }
}

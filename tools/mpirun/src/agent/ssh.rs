//! Starts daemons with ssh, or with any command that is called like it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use ferry_control::params::{RSH_AGENT, RSH_ARGS, SSH_AGENT, SSH_ARGS};
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::{Agent, Daemon, Started, words};
use crate::message::Variable;
use crate::tree::Secret;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ssh {
    /// Never empty.
    command: Vec<String>,
    /// For the hosts whose servers listen on another, by their lower-case names.
    pub ports: HashMap<String, u16>,
}

impl Ssh {
    pub fn new(params: &Params) -> Result<Self> {
        let mut command = words(params, &RSH_AGENT)?;
        if command.is_empty() {
            command = words(params, &SSH_AGENT)?;
        }
        ensure!(!command.is_empty(), "{} is empty", SSH_AGENT.name());
        command.extend(words(params, &SSH_ARGS)?.into_iter().chain(words(params, &RSH_ARGS)?));
        Ok(Self { command, ports: HashMap::new() })
    }
}

#[async_trait(?Send)]
impl Agent for Ssh {
    fn environment(&self) -> Vec<Variable> {
        super::environment_without(&[])
    }

    async fn start(&self, host: &str, daemon: &Daemon) -> Result<Started> {
        // This path is all that the remote shell reads; the job's own words travel as messages.
        let (path, secret) = (shlex::bytes::try_quote(daemon.0.as_bytes())?, Secret::new()?);
        let port = self.ports.get(&host.to_ascii_lowercase()).map(|port| ["-p".to_owned(), port.to_string()]);
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(port.into_iter().flatten());
        command.arg(host).arg(OsStr::from_bytes(&path)).arg(Daemon::FLAG);
        let mut process = super::spawn(command.env_remove(Secret::VARIABLE))?;
        super::send(&mut process, &secret.to_hex()).await;
        Ok(Started { process, secret, call: None })
    }
}

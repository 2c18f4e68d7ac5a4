//! Starts daemons with ssh, or with any command that is called like it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use ferry_control::params::{RSH_AGENT, RSH_ARGS, SSH_AGENT, SSH_ARGS};
use ferry_mca::Params;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::{Agent, Daemon, words};
use crate::message::Variable;
use crate::tree::Secret;

/// Variables that describe a host or a login there, and would be wrong on another. `*` ends a prefix.
const NOT_PASSED_ON: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "HOST",
    "HOSTNAME",
    "KRB5CCNAME",
    "SLURMD_NODENAME",
    "SSH_*",
    "TMPDIR",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ssh {
    /// Never empty.
    command: Vec<String>,
}

impl Ssh {
    pub fn new(params: &Params) -> Result<Self> {
        let mut command = words(params, &RSH_AGENT)?;
        if command.is_empty() {
            command = words(params, &SSH_AGENT)?;
        }
        ensure!(!command.is_empty(), "{} is empty", SSH_AGENT.name());
        command.extend(words(params, &SSH_ARGS)?.into_iter().chain(words(params, &RSH_ARGS)?));
        Ok(Self { command })
    }
}

#[async_trait(?Send)]
impl Agent for Ssh {
    fn environment(&self) -> Vec<Variable> {
        let stays = |name: &[u8]| {
            NOT_PASSED_ON.iter().any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => name.starts_with(prefix.as_bytes()),
                None => name == pattern.as_bytes(),
            })
        };
        std::env::vars_os().filter(|(name, _)| !stays(name.as_bytes())).collect()
    }

    async fn start(&self, host: &str, daemon: &Daemon, secret: &Secret) -> Result<Child> {
        // This path is all that the remote shell reads; the job's own words travel as messages.
        let path = shlex::bytes::try_quote(daemon.0.as_bytes())?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).arg(host).arg(OsStr::from_bytes(&path)).arg(Daemon::FLAG);
        let mut child = super::spawn(command.env_remove(Secret::VARIABLE))?;
        if let Some(stdin) = &mut child.stdin {
            // If the command has already failed, its own message is the better one.
            let _ = stdin.write_all(secret.to_hex().as_bytes()).await;
        }
        Ok(child)
    }
}

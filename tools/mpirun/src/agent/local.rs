//! Starts every host's daemon on this one, to try a layout without a cluster.

use anyhow::Result;
use async_trait::async_trait;
use ferry_control::params::AGENT;
use ferry_mca::{Filter, Params};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::{Agent, Daemon, Started};
use crate::tree::Secret;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Local;

impl Local {
    /// Ranks must not land on the wrong host by default, so this agent has to be asked for.
    pub fn new(params: &Params) -> Result<Option<Self>> {
        Ok(matches!(Filter::parse(&params.get(&AGENT)?.text), Ok(Filter::Include(_))).then_some(Self))
    }
}

#[async_trait(?Send)]
impl Agent for Local {
    async fn start(&self, _host: &str, daemon: &Daemon) -> Result<Started> {
        let secret = Secret::new()?;
        let process =
            super::spawn(Command::new(&daemon.0).arg(Daemon::FLAG).env(Secret::VARIABLE, secret.to_hex()))?;
        Ok(Started { process, secret, call: None })
    }
}

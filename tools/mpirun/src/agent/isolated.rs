//! What is left when no agent may be used: jobs run on this host only.

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Agent, Daemon, Started};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Isolated;

#[async_trait(?Send)]
impl Agent for Isolated {
    async fn start(&self, _host: &str, _daemon: &Daemon) -> Result<Started> {
        bail!(
            "the plm parameter leaves no launch agent that can be used; allow ssh, or the scheduler's inside an allocation"
        )
    }
}

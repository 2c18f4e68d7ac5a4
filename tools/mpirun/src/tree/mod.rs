//! Carries orders from the head to the hosts, and their reports back.

use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use crate::message::{Order, Report};
use crate::supervisor::Supervisor;
use crate::system;
use crate::topology::Cpus;

/// The hosts that an order is for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum To {
    All,
    Host(u32),
}

/// Sends one host's reports towards the head.
#[derive(Clone)]
pub struct Reporter {
    host: u32,
    reports: UnboundedSender<(u32, Report)>,
}

impl Reporter {
    pub fn host(&self) -> u32 {
        self.host
    }

    pub fn send(&self, report: Report) {
        // Once nobody listens, this process is about to end.
        let _ = self.reports.send((self.host, report));
    }
}

/// This host's place in the tree.
pub struct Node {
    reporter: Reporter,
    supervisor: Option<Rc<Supervisor>>,
}

impl Node {
    pub fn new(host: u32, reports: UnboundedSender<(u32, Report)>) -> Self {
        Self { reporter: Reporter { host, reports }, supervisor: None }
    }

    pub fn send(&mut self, to: To, order: Order) {
        if matches!(to, To::Host(host) if host != self.reporter.host) {
            return;
        }
        if let Err(error) = self.obey(order) {
            self.reporter.send(Report::Lost(format!("on {}: {error:#}", system::host_name())));
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match (order, &self.supervisor) {
            (Order::Survey(level), _) => {
                self.reporter.send(Report::Objects(Cpus::allowed()?.groups(level).len() as u32));
            }
            (Order::Start(spec), _) => {
                self.supervisor = Some(Supervisor::start(*spec, self.reporter.clone())?)
            }
            (order, Some(supervisor)) => supervisor.obey(order),
            (_, None) => {}
        }
        Ok(())
    }
}

//! A job of one process, which no launcher started.

use std::collections::BTreeSet;

use ferry_core::Error;
use ferry_core::job::{Job, Placement, ProcessName};
use parking_lot::Mutex;

use crate::process;

pub fn join() -> Result<Box<dyn Job>, Error> {
    Ok(Box::new(Singleton {
        job: process::random_job()?,
        host_name: process::host_name(),
        card: Mutex::default(),
        warned: Mutex::default(),
    }))
}

struct Singleton {
    job: u64,
    host_name: String,
    card: Mutex<Option<Vec<u8>>>,
    warned: Mutex<BTreeSet<String>>,
}

impl Job for Singleton {
    fn name(&self) -> ProcessName {
        ProcessName { job: self.job, rank: 0 }
    }

    fn size(&self) -> u32 {
        1
    }

    fn app_number(&self) -> Option<u32> {
        None
    }

    fn placement(&self, _rank: u32) -> Placement {
        Placement { host: 0, local_rank: 0, local_size: 1 }
    }

    fn host_name(&self, _host: u32) -> &str {
        &self.host_name
    }

    fn crowded(&self) -> bool {
        false
    }

    fn exchange(&self, card: &[u8]) -> Result<(), Error> {
        *self.card.lock() = Some(card.to_vec());
        Ok(())
    }

    fn card(&self, rank: u32) -> Result<Vec<u8>, Error> {
        let card = self.card.lock().clone().filter(|_| rank == 0);
        card.ok_or_else(|| format!("rank {rank} has published no addresses").into())
    }

    fn warn(&self, message: &str) {
        if self.warned.lock().insert(message.to_owned()) {
            process::report(&format!("warning: {message}"));
        }
    }

    fn set_active(&self, _active: bool) {}

    fn abort(&self, status: i32, cause: &str) -> ! {
        process::flush_output();
        process::report(&format!("rank 0 on {}: {cause}", self.host_name));
        process::exit(status)
    }
}

//! The slow tests of the transports that reach adapters: on the host's software providers, and in the emulated guest.
//! The guest needs root.

use std::process::Command;

use anyhow::Result;

use super::Context;
use crate::process::Checked;

pub fn run(context: &Context) -> Result<()> {
    let tests = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(context.root).env("FERRY_TEST_PREFIX", context.prefix);
        cargo.args(["test", "--package", "ferry-tests", "--"]);
        cargo
    };
    for part in context.parts(&["host", "guest"])? {
        if part == "host" {
            tests().env("FERRY_TEST_UCX", "1").args(["p2p::", "datatype::random", "coll"]).check()?;
        }
        // A guest has two processors, and must keep to its time-outs.
        tests().args(["--ignored", "--test-threads=1", &format!("rdma::{part}")]).check()?;
    }
    Ok(())
}

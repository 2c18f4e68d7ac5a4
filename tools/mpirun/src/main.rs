//! Starts the ranks of an MPI job and watches over them.
//!
//! The [`head`] decides everything and owns the user's terminal. On each host a [`supervisor`] runs
//! the ranks. They exchange [`message`]s through a [`tree`], whose root is this process. A job that
//! ranks spawn has a tree and supervisors of its own.

mod abi;
mod agent;
mod cli;
mod diagnosis;
#[cfg(test)]
mod fuzz;
mod head;
mod hosts;
mod message;
mod output;
mod placement;
mod plan;
mod supervisor;
mod system;
mod tree;
mod wire;

use std::process::ExitCode;

use ferry_control::BACKTRACE_FLAG;
use ferry_control::launcher_request::SERVE_FLAG;

use crate::agent::{Daemon, slurm};
use crate::plan::Plan;

fn main() -> ExitCode {
    if let Some(status) = ferry_manual::answer(&["mpirun", "mpiexec"], cli::manual::describe) {
        return status;
    }
    match block_on(run()) {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("mpirun: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> anyhow::Result<u8> {
    let mut arguments = std::env::args_os().skip(1).peekable();
    if arguments.next_if(|first| first == Daemon::FLAG).is_some() {
        return tree::daemon::run().await;
    }
    if arguments.next_if(|first| first == slurm::task::FLAG).is_some() {
        return slurm::task::run(arguments).await;
    }
    if arguments.next_if(|first| first == agent::tasks::FLAG).is_some() {
        return tree::callback::run(arguments).await;
    }
    if let Some(rank) =
        arguments.peek().and_then(|first| first.to_str()?.strip_prefix(BACKTRACE_FLAG)?.strip_prefix('='))
    {
        return diagnosis::print_backtrace(rank).map(|()| 0);
    }
    if arguments.next_if(|first| first == SERVE_FLAG).is_some() {
        return head::serve(Plan::new(cli::defaults()?).await?).await;
    }
    head::run(Plan::new(cli::parse(arguments)?).await?).await
}

fn block_on(main: impl Future<Output = anyhow::Result<u8>>) -> anyhow::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, main)
}

//! `cargo xtask soak`: a long random mix of calls on private hosts, under faults of the network or the deaths of ranks.

use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};
use clap::Args;

use crate::process::Checked;
use crate::test::Subject;
use crate::workspace::Workspace;

const TRANSPORTS: [&str; 4] = ["shm", "tcp", "quic", "ofi"];

/// The arguments of `cargo xtask soak`.
#[derive(Args)]
pub struct Soak {
    /// The transports, which are soaked side by side
    #[arg(value_name = "TRANSPORT", value_parser = TRANSPORTS, default_values = TRANSPORTS)]
    transports: Vec<String>,
    /// Kills ranks under `--with-ft ulfm`, instead of disturbing the network
    #[arg(long)]
    kill: bool,
    /// How long it lasts
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    /// Chooses the calls and the faults
    #[arg(long, default_value_t = 1)]
    seed: u16,
    #[command(flatten)]
    subject: Subject,
}

impl Soak {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (bin, tests) = (self.subject.prefix(workspace)?.join("bin"), workspace.root.join("tests"));
        let (source, script) =
            if self.kill { ("failures/mayhem.c", "killed") } else { ("soak/mix.c", "disturbed") };
        let program = workspace.target.join(format!("soak-{script}"));
        let mut mpicc = Command::new(bin.join("mpicc"));
        mpicc.args(["-O2", "-pthread", "-I"]).arg(tests.join("programs"));
        mpicc.arg(tests.join("programs").join(source)).arg("-o").arg(&program).check()?;

        let passes = |transport: &String| {
            let mut job = Command::new(tests.join("testbed/with-hosts"));
            // Cargo points this at its own output, where it would win over the program's rpath.
            job.env_remove("LD_LIBRARY_PATH").arg(tests.join("programs/soak").join(script));
            job.arg(bin.join("mpirun")).arg(transport).arg(&program);
            let report = job.args([self.seconds.to_string(), self.seed.to_string()]).read();
            match &report {
                Ok(report) => print!("{transport}: passed\n{report}"),
                Err(error) => println!("{transport}: FAILED: {error:#}"),
            }
            report.is_ok()
        };
        let failures = thread::scope(|scope| {
            let runs: Vec<_> = self.transports.iter().map(|name| scope.spawn(|| passes(name))).collect();
            runs.into_iter().map(|run| run.join()).filter(|passed| !matches!(passed, Ok(true))).count()
        });
        ensure!(failures == 0, "{failures} of {} transports failed", self.transports.len());
        Ok(())
    }
}

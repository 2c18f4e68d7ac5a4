//! Checks that a transport keeps the rules of the BTL framework.
//!
//! Each of the [`checks`] runs in a [`team`] of new processes, which are this program again. A
//! [`rank`] drives the transport directly, and keeps in step with the others over its [`link`] to
//! this process, so a broken transport can neither hang nor crash the report.

mod checks;
mod endpoint;
mod link;
mod pattern;
mod protocol;
mod rank;
mod team;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser};
use ferry_builtin as _;

use crate::checks::{CHECKS, Check};
use crate::protocol::{Finding, Subject};
use crate::team::{Layout, Team};

/// Checks that a transport keeps the rules of Ferry's BTL framework.
///
/// The exit status is 0 if it keeps them, 1 if it breaks one, and 2 if it could not be checked.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// A plugin's file, or the name of a component as in `--mca btl NAME`
    #[arg(value_name = "FILE.so|NAME", required_unless_present_any = ["list", "rank"])]
    transport: Option<String>,
    /// Set a parameter
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    mca: Vec<String>,
    /// Run only these checks
    #[arg(long, value_name = "CHECK", value_delimiter = ',',
          value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.name)))]
    only: Vec<String>,
    /// The time that each check may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Start processes on a host through this command, such as 'ssh node1'. Give one for each host
    #[arg(long, value_name = "COMMAND")]
    launch: Vec<String>,
    /// List the checks, each with its rule
    #[arg(long)]
    list: bool,
    /// Be one of a check's processes
    #[arg(long, hide = true)]
    rank: bool,
}

fn main() -> ExitCode {
    if let Some(status) = ferry_manual::answer(&["ferry-btl-check"], || (Options::command(), Vec::new())) {
        return status;
    }
    let options = Options::parse();
    let result = if options.rank { rank::main() } else { run(options) };
    result.unwrap_or_else(|error| {
        eprintln!("ferry-btl-check: {error:#}");
        ExitCode::from(2)
    })
}

fn run(options: Options) -> Result<ExitCode> {
    let Some(transport) = options.transport.filter(|_| !options.list) else {
        CHECKS.iter().for_each(|check| println!("{:15} {}", check.name, check.rule));
        return Ok(ExitCode::SUCCESS);
    };
    let subject = if transport.contains('/') || transport.ends_with(".so") {
        Subject::File(std::path::absolute(PathBuf::from(&transport))?)
    } else {
        Subject::Name(transport.to_lowercase())
    };
    let launchers = options.launch.iter().map(|command| {
        shlex::split(command).with_context(|| format!("--launch {command}: a quote is not closed"))
    });
    let team = Team {
        subject,
        settings: options.mca.as_chunks().0.iter().map(|[name, text]| (name.clone(), text.clone())).collect(),
        launchers: launchers.collect::<Result<_>>()?,
        timeout: Duration::from_secs(options.timeout.into()),
    };
    let layout = survey(&team)?;
    println!("Checking {transport} {layout}");
    let wanted =
        |check: &&Check| options.only.is_empty() || options.only.iter().any(|name| name == check.name);
    let (mut passed, mut skipped, mut failed) = (0, 0, 0);
    for check in CHECKS.iter().filter(wanted) {
        match team.run(Some(check), layout)?.map(|findings| findings.into_iter().find_map(Finding::skipped)) {
            Ok(None) => {
                passed += 1;
                println!("ok       {}", check.name);
            }
            Ok(Some(reason)) => {
                skipped += 1;
                println!("skipped  {}: {reason}", check.name);
            }
            Err(faults) => {
                failed += 1;
                println!("FAILED   {}\n         The rule: {}", check.name, check.rule);
                faults.iter().for_each(|fault| println!("         {fault}"));
                if check.name == checks::START {
                    break;
                }
            }
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Finds a layout of processes in which the transport reaches its peers.
fn survey(team: &Team) -> Result<Layout> {
    let layouts = match team.launchers.len() {
        0 => vec![Layout::Hosts(1), Layout::Apart],
        hosts => vec![Layout::Hosts(hosts as u32)],
    };
    let mut reaches_itself = false;
    for layout in layouts {
        match &team.run(None, layout)?.map_err(|faults| anyhow::anyhow!(faults.join("; ")))?[..] {
            [Finding::Reaches { other: true, .. }, Finding::Reaches { other: true, .. }] => {
                return Ok(layout);
            }
            [Finding::Reaches { other: false, itself }, Finding::Reaches { other: false, .. }] => {
                reaches_itself = *itself
            }
            _ => bail!("both sides must agree in reaches(), but only one of two processes reaches the other"),
        }
    }
    if !reaches_itself {
        bail!("its reaches() is false for every peer, so there is nothing to check");
    }
    Ok(Layout::Alone)
}

//! One of a check's processes.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use ferry_core::{Error, PeerId};
use ferry_mca::{Catalog, Mca, Params, Standalone};

use crate::checks::CHECKS;
use crate::endpoint::Endpoint;
use crate::link::Link;
use crate::protocol::{Finding, Report, Subject};

pub fn main() -> Result<ExitCode> {
    let link = Link::open()?;
    let finding = take_part(&link).unwrap_or_else(|fault| link.fail(fault));
    link.report(&Report::Ended(finding));
    Ok(ExitCode::SUCCESS)
}

fn take_part(link: &Arc<Link>) -> Result<Finding, Error> {
    let setup = &link.setup;
    let program = std::env::current_exe()?;
    let prefix = program.ancestors().nth(2).ok_or("this program is not in an installation")?;
    let catalog = Catalog::new(Params::load_with(prefix, &setup.settings, &[])?, prefix)?;
    let entry = match &setup.subject {
        Subject::File(path) => catalog.adopt("btl", path)?,
        Subject::Name(name) => catalog.find("btl", name)?,
    };
    let mca = Mca::new(catalog, link.clone())?;
    let mut standalone = link.call("open", || Standalone::open(&mca, entry))?;

    let Some(check) = CHECKS.iter().find(|check| Some(check.name) == setup.check.as_deref()) else {
        // The files and the environment also hold settings for the parts of the library that are not here.
        let is_argument =
            |warning: &&String| setup.settings.iter().any(|(name, _)| warning.contains(name.as_str()));
        if setup.rank == 0 {
            mca.catalog
                .unknown_settings(&[])
                .iter()
                .filter(is_argument)
                .for_each(|warning| mca.directory.job().warn(warning));
        }
        let [itself, other] = [setup.rank, setup.rank ^ 1].map(|rank| standalone.reaches(PeerId(rank)));
        return Ok(Finding::Reaches { itself, other });
    };
    let peers = (0..mca.directory.count()).map(PeerId).filter(|&peer| standalone.reaches(peer)).collect();
    link.call("start", || standalone.start())?;
    mca.directory.exchange("")?;
    let mut endpoint = Endpoint::new(standalone, peers, link, &mca.directory);
    let finding = (check.run)(&mut endpoint);
    endpoint.close();
    Ok(finding)
}

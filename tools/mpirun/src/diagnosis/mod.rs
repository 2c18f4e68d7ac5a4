//! What is wrong with a program and where its time goes, from the notes of its ranks.

mod deadlock;
mod findings;
mod names;
mod page;
mod places;
mod text;
mod waits;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use ferry_control::note::{BEAT, Frame, Note, Profile, Waiting, Watch};

use self::deadlock::{Detector, Held};
use self::findings::Findings;
use self::places::Places;
use crate::message::Program;

/// More than a beat, so that every rank that is stalled has said so again.
pub const EXAMINATION_PERIOD: Duration = BEAT.saturating_add(Duration::from_millis(100));

/// All that one job's ranks have told.
pub struct Diagnosis {
    places: Places,
    findings: Findings,
    detector: Detector,
    waits: BTreeMap<u32, Waiting>,
    profiles: BTreeMap<u32, Profile>,
    /// The stacks of the ranks that have crashed, in the order in which they came.
    crashes: Vec<(u32, Vec<Frame>)>,
    /// The texts that are ready to be shown.
    reports: Vec<String>,
}

impl Diagnosis {
    pub fn new(watch: Watch) -> Self {
        let (places, detector, waits, profiles, crashes, reports) = Default::default();
        Self { places, findings: Findings::new(watch.check), detector, waits, profiles, crashes, reports }
    }

    pub fn take_note(&mut self, rank: u32, note: Note) {
        match note {
            Note::Site(site, frames) => self.places.define(rank, site, frames),
            Note::Waiting(waiting) if waiting.threads.is_empty() => drop(self.waits.remove(&rank)),
            Note::Waiting(waiting) => drop(self.waits.insert(rank, waiting)),
            Note::Finding(mistake, calls) => self.findings.add(mistake, calls),
            Note::Profile(profile) => drop(self.profiles.insert(rank, profile)),
            Note::Crash(frames) => self.crashes.push((rank, frames)),
        }
    }

    /// Looks for a deadlock among the job's `size` ranks, and says whether there is one.
    pub fn examine(&mut self, size: u32) -> bool {
        let stalled = self.detector.stalled(&self.waits);
        let deadlocked = deadlock::knot(&stalled, size, Held::Completes);
        if !deadlocked.is_empty() {
            self.reports.extend(self.findings.flush(&mut self.places));
            self.findings.forget_buffering();
            self.reports.push(waits::deadlock(&mut self.places, &self.waits, &deadlocked));
            return true;
        }
        let unless_buffered = deadlock::knot(&stalled, size, Held::Waits);
        if !unless_buffered.is_empty() {
            let (sends, text) = waits::buffering(&mut self.places, &self.waits, &unless_buffered);
            self.findings.add_buffering(sends, text);
        }
        self.reports.extend(self.findings.flush_if_settled(&mut self.places));
        false
    }

    /// Reports what each rank was waiting for when the job was stopped.
    pub fn report_waits(&mut self, size: u32) {
        self.reports.extend(waits::overview(&mut self.places, &self.waits, size));
    }

    /// Reports what is left, and returns how many mistakes `--check` has found.
    pub fn conclude(&mut self) -> usize {
        self.reports.extend(self.findings.flush(&mut self.places));
        self.reports.extend(self.findings.flush_buffering());
        self.findings.mistakes()
    }

    /// Lines to follow the news that `rank` has failed, with its backtrace or else that of the first to crash.
    pub fn backtrace(&mut self, rank: u32) -> Option<String> {
        let (crashed, frames) = self.crashes.iter().find(|crash| crash.0 == rank).or(self.crashes.first())?;
        let heading =
            if *crashed == rank { String::new() } else { format!("\nmpirun: rank {crashed} crashed:") };
        Some(text::paragraph(&heading, self.places.backtrace(frames)))
    }

    /// The same, but never another rank's.
    pub fn own_backtrace(&mut self, rank: u32) -> Option<String> {
        self.crashes.iter().any(|crash| crash.0 == rank).then(|| self.backtrace(rank))?
    }

    pub fn take_reports(&mut self) -> Vec<String> {
        std::mem::take(&mut self.reports)
    }

    /// Writes the page, and returns a line for the user. `hosts` has each rank's.
    pub fn write_profile(&mut self, path: &Path, programs: &[Program], hosts: &[&str]) -> Result<String> {
        if self.profiles.is_empty() {
            return Ok(format!("did not write {}, since no rank finished MPI_Finalize", path.display()));
        }
        let command = |program: &Program| program.command.join(" ".as_ref()).to_string_lossy().into_owned();
        let title = programs.iter().map(command).collect::<Vec<_>>().join(" : ");
        std::fs::write(path, page::render(&title, hosts, &self.profiles, &mut self.places))
            .with_context(|| cannot_write(path))?;
        Ok(format!("wrote the profile to {}", path.display()))
    }
}

/// Prints the backtrace of a rank that has no mpirun, from the stack on standard input.
pub fn print_backtrace(rank: &str) -> Result<()> {
    let mut record = Vec::new();
    std::io::stdin().read_to_end(&mut record)?;
    let heading = format!("ferry: rank {rank} on {} crashed:", ferry_sys::machine::host_name());
    let text = text::paragraph(&heading, Places::default().backtrace(&Frame::read_all(&record)));
    Ok(std::io::stderr().write_all(format!("{text}\n").as_bytes())?)
}

/// Fails now, and not at the end of a long job, if the page cannot be written. It changes nothing.
pub fn check_profile_path(path: &Path) -> Result<()> {
    let existed = path.symlink_metadata().is_ok();
    std::fs::File::options().append(true).create(true).open(path).with_context(|| cannot_write(path))?;
    if existed { Ok(()) } else { std::fs::remove_file(path).with_context(|| cannot_write(path)) }
}

fn cannot_write(path: &Path) -> String {
    format!("--profile: cannot write {}", path.display())
}

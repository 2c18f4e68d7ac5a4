//! One host's part in a job that tolerates failures: reporting deaths, and passing news on to its ranks.

use std::rc::Rc;
use std::time::Duration;

use ferry_control::frame;
use ferry_control::news::{News, Revocation, Span};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::time::sleep;

use super::Supervisor;
use super::rank::Rank;
use crate::message::{Phase, Report};

/// A rank that cannot be reached may just be closing its transports, or dying of a cause that is better to report.
const FENCE_DELAY: Duration = Duration::from_millis(500);

impl Supervisor {
    /// Tells the head that a rank's MPI process is no more, if the others could go on without it.
    pub(super) fn report_death(&self, rank: &Rank) {
        let is_survivable = self.spec.tolerance.is_some() && rank.exchanges.get() != 0 && !rank.aborted.get();
        if is_survivable && !self.stopping.get() && !rank.is_dead.replace(true) {
            // Its connection has closed, which does not quite prove that it has died.
            rank.kill_holder();
            self.report(Report::Died(rank.number));
        }
    }

    pub(super) async fn fence(self: Rc<Self>, rank: u32, reason: String) {
        sleep(FENCE_DELAY).await;
        let Some(rank) = self.ranks.get(&rank).filter(|rank| !rank.is_dead.get()) else { return };
        if rank.phase.get() == Phase::Active {
            let host = self.spec.node_map.host_name(self.reporter.host());
            self.report(Report::Notice(format!("killing rank {} on {host}, since {reason}", rank.number)));
            rank.kill_holder();
        } else {
            self.report(Report::Died(rank.number));
        }
    }

    pub(super) fn revoke(&self, revocation: Revocation) {
        if self.revoked.borrow_mut().insert(revocation.clone()) {
            self.report(Report::Revoke(revocation));
        }
    }

    /// Each program that a wrapper runs in turn has a number of its own for the job, which the head knows by one.
    pub(super) fn for_head(&self, rank: &Rank, span: Span) -> Span {
        renumbered(span, rank.job.get(), self.spec.id)
    }

    pub(super) fn spread(&self, news: &News) {
        for rank in self.ranks.values() {
            rank.tell(match news {
                News::Failed(spans) => News::Failed(
                    spans.iter().map(|&span| renumbered(span, self.spec.id, rank.job.get())).collect(),
                ),
                other => other.clone(),
            });
        }
    }

    pub(super) fn spread_revocation(&self, revocation: Revocation) {
        for span in &revocation.members {
            let ranks =
                self.ranks.range(span.first..span.first.saturating_add(span.count)).map(|(_, rank)| rank);
            for rank in ranks.filter(|rank| rank.job.get() == span.job) {
                rank.tell(News::Revoked(revocation.contexts.clone()));
            }
        }
        self.revoked.borrow_mut().insert(revocation);
    }
}

/// Writes a rank's news until either side has gone.
pub async fn serve_news(rank: &Rank, mut stream: UnixStream) {
    let Some(mut queue) = rank.unheard.take() else { return };
    while let Some(Ok(frame)) = queue.recv().await.map(|news| frame::encode(&news)) {
        if stream.write_all(&frame).await.is_err() {
            return;
        }
    }
}

fn renumbered(span: Span, from: u64, to: u64) -> Span {
    if span.job == from { Span { job: to, ..span } } else { span }
}

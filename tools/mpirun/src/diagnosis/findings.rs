//! The mistakes that ranks have found, each reported once however many ranks make it.

use std::collections::{BTreeMap, BTreeSet};

use ferry_control::note::{Call, Mistake};

use super::places::{Place, Places};
use super::text;

/// For how many examinations the other ranks' findings are waited for, before the first is shown.
const SETTLING: u32 = 3;

pub struct Findings {
    /// Without `--check`, findings are only warnings.
    checking: bool,
    unshown: Vec<(Mistake, Vec<Call>)>,
    /// How many examinations there have been since the first of those came.
    age: u32,
    shown: BTreeSet<(Mistake, Vec<Place>)>,
    /// The reports of stalls that buffering ended, by the sends that were held. They are kept to the end,
    /// since a deadlock or a message that is never received may turn out to be the true mistake.
    buffering: BTreeMap<BTreeSet<Place>, String>,
    buffering_shown: usize,
}

impl Findings {
    pub fn new(checking: bool) -> Self {
        let (unshown, age, shown, buffering, buffering_shown) = Default::default();
        Self { checking, unshown, age, shown, buffering, buffering_shown }
    }

    pub fn add(&mut self, mistake: Mistake, calls: Vec<Call>) {
        self.unshown.push((mistake, calls));
    }

    pub fn add_buffering(&mut self, sends: BTreeSet<Place>, report: String) {
        if !self.buffering.keys().any(|known| sends.is_subset(known)) {
            self.buffering.insert(sends, report);
        }
    }

    pub fn forget_buffering(&mut self) {
        self.buffering.clear();
    }

    pub fn flush_if_settled(&mut self, places: &mut Places) -> Vec<String> {
        self.age += u32::from(!self.unshown.is_empty());
        if self.age > SETTLING { self.flush(places) } else { Vec::new() }
    }

    pub fn flush(&mut self, places: &mut Places) -> Vec<String> {
        self.age = 0;
        self.unshown.sort_by_key(|(_, calls)| calls.first().map(|call| call.rank));
        let mut kinds = BTreeMap::<_, (Vec<Call>, BTreeSet<u32>)>::new();
        for (mistake, calls) in self.unshown.drain(..) {
            let at: Vec<_> = calls.iter().map(|call| places.find(call.rank, call.site)).collect();
            // In a loop, each of two calls may start while the other is pending. That is one mistake.
            let mirror = (mistake, Vec::from_iter(at.iter().rev().cloned()));
            let is_known = kinds.contains_key(&mirror) || self.shown.contains(&mirror);
            let kind = if mistake == Mistake::Overlap && is_known { mirror } else { (mistake, at) };
            let (_, ranks) = kinds.entry(kind).or_insert_with(|| (calls.clone(), BTreeSet::new()));
            ranks.extend(calls.iter().map(|call| call.rank));
        }
        let mut reports = Vec::new();
        for (kind, (calls, mut others)) in kinds {
            if kind.0 == Mistake::NeverReceived {
                self.buffering.retain(|sends, _| !sends.contains(&kind.1[0]));
            }
            others.retain(|&rank| calls.iter().all(|call| call.rank != rank));
            // Three calls that overlap make three pairs, of which two name them all.
            let is_shown = |place| {
                self.shown.iter().any(|(mistake, places)| *mistake == kind.0 && places.contains(place))
            };
            if !(kind.0 == Mistake::Overlap && kind.1.iter().all(is_shown)) && self.shown.insert(kind.clone())
            {
                reports.push(self.report(kind, &calls, others));
            }
        }
        reports
    }

    pub fn flush_buffering(&mut self) -> Vec<String> {
        self.buffering_shown += self.buffering.len();
        std::mem::take(&mut self.buffering).into_values().collect()
    }

    /// How many errors have been shown.
    pub fn mistakes(&self) -> usize {
        if self.checking { self.shown.len() + self.buffering_shown } else { 0 }
    }

    fn report(
        &self,
        (mistake, places): (Mistake, Vec<Place>),
        calls: &[Call],
        others: BTreeSet<u32>,
    ) -> String {
        let (heading, remedy) = explain(mistake);
        let line = |(Call { rank, text, .. }, place): (&Call, Place)| match place.is_known() {
            true => format!("rank {rank}, {place}: {text}"),
            false => format!("rank {rank}: {text}"),
        };
        let mut lines: Vec<_> = calls.iter().zip(places).map(line).collect();
        lines.extend((!others.is_empty()).then(|| format!("The same on {}.", text::ranks(others))));
        lines.push(remedy.into());
        lines.extend((!self.checking).then(|| "mpirun --check shows where it was started.".into()));
        text::paragraph(&format!("{}: {heading}", if self.checking { "error" } else { "warning" }), lines)
    }
}

/// What is wrong, and the usual remedy.
fn explain(mistake: Mistake) -> (&'static str, &'static str) {
    match mistake {
        Mistake::Overlap => (
            "the buffers of two pending operations overlap",
            "Complete the first with MPI_Wait before the second starts, or use two buffers. To exchange data in \
             one buffer, use MPI_Sendrecv_replace, or MPI_IN_PLACE in a collective call.",
        ),
        Mistake::SendBufferChanged => (
            "a send buffer was changed before the send was completed",
            "Call MPI_Wait before the buffer is written to, or send from a copy.",
        ),
        Mistake::Types => (
            "the types that were sent do not match those that were received",
            "Give both sides the same sequence of basic types. MPI does not convert between them.",
        ),
        Mistake::CollectiveOrder => (
            "the ranks make different collective calls",
            "Every rank of a communicator must make the same collective calls in the same order. Look for one \
             that depends on the rank.",
        ),
        Mistake::CollectiveRoot => {
            ("the ranks give a collective call different roots", "Give every rank the same root.")
        }
        Mistake::CollectiveOperation => {
            ("the ranks give a reduction different operations", "Give every rank the same operation.")
        }
        Mistake::CollectiveSize => (
            "the ranks give a collective call different sizes",
            "Each rank must expect exactly what is sent. In a gather or a scatter, the count is that of one rank's block.",
        ),
        Mistake::NeverCompleted => (
            "a request was still pending at MPI_Finalize",
            "Add the missing MPI_Wait or MPI_Waitall. Until then the buffer belongs to MPI.",
        ),
        Mistake::NeverReceived => (
            "a message was never received",
            "Add the missing receive, or check the rank, the tag and the communicator on both sides.",
        ),
    }
}

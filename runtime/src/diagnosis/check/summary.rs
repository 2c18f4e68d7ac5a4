//! One rank's collective call, in the few words that are compared with other ranks'.

use ferry_control::note::Site;
use ferry_core::coll::Form;

use super::signature::Signature;
use crate::coll::{Collective, Spread};
use crate::comm::Comm;
use crate::datatype::Datatypes;
use crate::handle::Handle;
use crate::op::Operator;

/// What stands for any operation that the program made, since their handles differ between ranks.
const USERS_OP: i64 = 1;

/// What must be the same on every rank, and where the call was made.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// Which call it is, and in which form.
    pub kind: i64,
    /// Negative if there is none.
    pub root: i64,
    /// Zero if there is none.
    pub op: i64,
    pub signature: Signature,
    pub site: Site,
}

impl Summary {
    pub const LEN: usize = 7 * size_of::<i64>();

    pub fn new(
        comm: &Comm,
        collective: Collective<'_>,
        form: Form,
        signature: Signature,
        site: Site,
    ) -> Self {
        let variant = |spread| match spread {
            Spread::Even(_) => 0,
            Spread::Varying(..) => 1,
            Spread::Mixed(..) => 2,
        };
        let (call, variant, root, reduce) = match collective {
            Collective::Barrier => (0, 0, None, None),
            Collective::Bcast(_, root) => (1, 0, Some(root), None),
            Collective::Gather(_, spread, root) => (2, variant(spread), Some(root), None),
            Collective::Scatter(spread, _, root) => (3, variant(spread), Some(root), None),
            Collective::Allgather(_, spread) => (4, variant(spread), None, None),
            Collective::Alltoall(_, spread) => (5, variant(spread), None, None),
            Collective::Reduce(reduce, root) => (6, 0, Some(root), Some(reduce)),
            Collective::Allreduce(reduce) => (7, 0, None, Some(reduce)),
            Collective::ReduceScatter(reduce, counts) => (8, counts.is_some().into(), None, Some(reduce)),
            Collective::Scan(reduce) => (9, 0, None, Some(reduce)),
            Collective::Exscan(reduce) => (10, 0, None, Some(reduce)),
            Collective::NeighborAllgather(_, spread) => (11, variant(spread), None, None),
            Collective::NeighborAlltoall(_, spread) => (12, variant(spread), None, None),
        };
        // The two groups of an intercommunicator name the root differently, and some ranks give no operation.
        let (root, reduce) = if comm.is_inter() { (None, None) } else { (root, reduce) };
        let op = reduce.map_or(0, |it| Operator::of(it.op).map_or(USERS_OP, |_| it.op.raw().into()));
        Self {
            kind: call << 8 | variant << 4 | form as i64,
            root: root.unwrap_or(-1).into(),
            op,
            signature,
            site,
        }
    }

    pub fn describe(self, types: &Datatypes) -> String {
        let data = if self.signature == Signature::default() {
            String::new()
        } else {
            self.signature.describe(types)
        };
        let op = match Operator::of(Handle::from_raw(self.op as usize)) {
            Some(operator) => format!(" by {operator}"),
            None if self.op == USERS_OP => " by the program's own operation".into(),
            None => String::new(),
        };
        if self.root < 0 { data + &op } else { format!("{data}{op} with root {}", self.root) }
    }

    pub fn encode(self) -> Vec<u8> {
        let [len, hash, named] = self.signature.to_words();
        [self.kind, self.root, self.op, len, hash, named, self.site.into()].map(i64::to_le_bytes).concat()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let [kind, root, op, len, hash, named, site] =
            std::array::from_fn(|at| i64::from_le_bytes(bytes.as_chunks().0[at]));
        Self { kind, root, op, signature: Signature::from_words([len, hash, named]), site: site as Site }
    }
}

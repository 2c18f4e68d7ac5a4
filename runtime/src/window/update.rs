//! Which operation an accumulating call may apply to which type.

use ferry_core::osc::{Action, Update};

use crate::datatype::{Datatype, Datatypes};
use crate::error::{Result, bail};
use crate::handle::Handle;
use crate::op::{Op, Operator};

/// The last update that a window was asked for, since a program tends to use one again and again.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub update: Update,
    pub adds_integers: bool,
}

impl Default for Known {
    #[inline]
    fn default() -> Self {
        Self { update: Update::NONE, adds_integers: false }
    }
}

/// The code of `op` on `element`, or with `None` of a compare-and-swap.
#[inline(always)]
pub fn code(op: Option<Handle<Op>>, element: Handle<Datatype>) -> u64 {
    op.map_or(0, |op| u64::from(op.raw()) << 32) | u64::from(element.raw())
}

pub fn adds_integers(Update { code, .. }: Update) -> bool {
    let (op, element) = (Handle::from_raw((code >> 32) as usize), Handle::from_raw(code as u32 as usize));
    Operator::of(op) == Some(Operator::Sum) && Operator::BitAnd.kernel(element).is_some()
}

/// `op` on the named type `element`, which packs into `size` bytes, if that is defined.
fn find(op: Handle<Op>, element: Handle<Datatype>, size: usize) -> Option<Update> {
    let (action, kernel) = match Operator::of(op)? {
        Operator::NoOp => (Action::Keep, None),
        Operator::Replace => (Action::Replace, None),
        operator => (Action::Combine, Some(operator.kernel(element)?)),
    };
    Some(Update { action, size: size as u32, kernel, code: code(Some(op), element) })
}

/// The same, or why it is not.
pub fn accumulation(op: Handle<Op>, element: Handle<Datatype>, size: usize) -> Result<Update> {
    match (find(op, element, size), Operator::of(op)) {
        (Some(update), _) => Ok(update),
        (None, Some(operator)) => bail!(Op, "{operator} is not defined for this datatype"),
        (None, None) => bail!(Op, "one-sided calls take only the predefined operations"),
    }
}

/// `MPI_Compare_and_swap`'s.
#[inline]
pub fn swap(datatype: &Datatype) -> Result<Update> {
    let is_comparable = |&named: &_| Operator::BitAnd.kernel(named).or(Operator::And.kernel(named)).is_some();
    let Some(named) = datatype.named().filter(is_comparable) else {
        bail!(Type, "MPI_Compare_and_swap takes an integer, logical or byte type");
    };
    Ok(Update { action: Action::Swap, size: datatype.size() as u32, kernel: None, code: code(None, named) })
}

/// The update that another process gave this code.
pub fn decode(types: &Datatypes, code: u64) -> Result<Update> {
    let element = Handle::from_raw(code as u32 as usize);
    match code >> 32 {
        0 => swap(&*types.get(element)?),
        op => accumulation(Handle::from_raw(op as usize), element, types.get(element)?.size()),
    }
}

//! Reduction operations.

mod extended;
mod kernels;
mod predefined;
mod reduction;

use std::rc::Rc;

use ferry_mca::coll::Combination;
pub(crate) use predefined::Operator;
pub(crate) use reduction::{Reduction, UserReduction};

use crate::constants;
use crate::datatype::{Data, Datatype, Datatypes};
use crate::error::{ErrorClass, Result, bail};
use crate::handle::{Handle, Object, Table};

/// A user's function: it sets `inout = input op inout`, for a number of elements of a datatype that fits an `int`.
pub type UserFunction = Box<dyn Fn(*const u8, *mut u8, i32, Handle<Datatype>)>;

/// An operation that the program defined. The predefined ones are only handles.
pub struct Op {
    function: UserFunction,
    commutative: bool,
}

/// The operations that the program has defined.
pub struct Ops {
    types: &'static Datatypes,
    table: Table<Op>,
}

impl Object for Op {
    const KIND: u32 = 4;
    const NULL: usize = constants::OP_NULL;
    const CLASS: ErrorClass = ErrorClass::Op;
    const NOUN: &'static str = "reduction operation";
}

impl Ops {
    pub(crate) fn new(types: &'static Datatypes) -> Self {
        Self { types, table: Table::default() }
    }

    /// `MPI_Op_create`.
    pub fn create(&self, function: UserFunction, commutative: bool) -> Result<Handle<Op>> {
        self.table.insert(Rc::new(Op { function, commutative }))
    }

    /// `MPI_Op_free`. Calls that use the operation go on.
    pub fn free(&self, op: Handle<Op>) -> Result<()> {
        if let Some(operator) = Operator::of(op) {
            bail!(Op, "{operator} is predefined, and cannot be freed");
        }
        self.table.remove(op).map(drop)
    }

    /// `MPI_Op_commutative`.
    pub fn is_commutative(&self, op: Handle<Op>) -> Result<bool> {
        match Operator::of(op) {
            Some(operator) => Ok(operator.is_reduction()),
            None => Ok(self.table.get(op)?.commutative),
        }
    }

    /// `MPI_Reduce_local`.
    ///
    /// # Safety
    /// `input` and `inout.base` each hold what `inout` describes.
    pub unsafe fn reduce_local(&self, input: *const u8, inout: Data, op: Handle<Op>) -> Result<()> {
        let datatype = self.types.get(inout.datatype)?;
        let (left, right) =
            (datatype.buffer(input.cast_mut(), inout.count)?, datatype.buffer(inout.base, inout.count)?);
        let reduction = self.reduction(op, &datatype)?;
        if left.len == 0 {
            return Ok(());
        }
        if input == inout.base && !input.is_null() {
            bail!(Buffer, "the input and output buffers are the same");
        }
        let (plain, devices) = ((left.layout, right.layout), &self.types.devices);
        let (left, right) = (devices.place(&datatype, left)?, devices.place(&datatype, right)?);
        // SAFETY: the caller's promise.
        unsafe {
            match reduction {
                Reduction::User(user) if datatype.is_view() || (left.layout, right.layout) != plain => {
                    let combine = |out, left, right, len| user.combine(Combination { out, left, right, len });
                    reduction::apply_to_buffers(combine, left, right, datatype.size())
                }
                Reduction::User(user) => user.call(input, inout.base, inout.count as usize),
                Reduction::Predefined(kernel) => {
                    let combine = |out, left, right, len| kernel(out, left, right, len);
                    reduction::apply_to_buffers(combine, left, right, datatype.size())
                }
            }
        }
        Ok(())
    }
}

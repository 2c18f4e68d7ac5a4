//! Reduction operations.

mod extended;
mod kernels;
mod predefined;
mod reduction;

use std::rc::Rc;

use ferry_mca::coll::Combination;
pub(crate) use predefined::Operator;
pub(crate) use reduction::{Reduction, UserReduction};

use crate::error::bail;
use crate::{Data, Datatype, ErrorClass, Handle, Object, Result, Runtime};

/// A user's function: it sets `inout = input op inout`, for a number of elements of a datatype that fits an `int`.
pub type UserFunction = Box<dyn Fn(*const u8, *mut u8, i32, Handle<Datatype>)>;

/// An operation that the program defined. The predefined ones are only handles.
pub struct Op {
    function: UserFunction,
    commutative: bool,
}

impl Object for Op {
    const KIND: u32 = 4;
    const NULL: u32 = 32;
    const CLASS: ErrorClass = ErrorClass::Op;
    const NOUN: &'static str = "reduction operation";
}

impl Runtime {
    /// `MPI_Op_create`.
    pub fn create_op(&self, function: UserFunction, commutative: bool) -> Result<Handle<Op>> {
        self.ops.insert(Rc::new(Op { function, commutative }))
    }

    /// `MPI_Op_free`. Calls that use the operation go on.
    pub fn free_op(&self, op: Handle<Op>) -> Result<()> {
        if let Some(operator) = Operator::of(op) {
            bail!(Op, "{operator} is predefined, and cannot be freed");
        }
        self.ops.remove(op).map(drop)
    }

    /// `MPI_Op_commutative`.
    pub fn is_commutative(&self, op: Handle<Op>) -> Result<bool> {
        match Operator::of(op) {
            Some(operator) => Ok(operator.is_reduction()),
            None => Ok(self.ops.get(op)?.commutative),
        }
    }

    /// `MPI_Reduce_local`.
    ///
    /// # Safety
    /// `input` and `inout.base` each hold what `inout` describes.
    pub unsafe fn reduce_local(&self, input: *const u8, inout: Data, op: Handle<Op>) -> Result<()> {
        let datatype = self.datatype(inout.datatype)?;
        let (left, right) =
            (datatype.buffer(input.cast_mut(), inout.count)?, datatype.buffer(inout.base, inout.count)?);
        let reduction = self.reduction(op, &datatype)?;
        if left.len == 0 {
            return Ok(());
        }
        if input == inout.base && !input.is_null() {
            bail!(Buffer, "the input and output buffers are the same");
        }
        // SAFETY: the caller's promise.
        unsafe {
            match reduction {
                Reduction::User(user) if datatype.is_view() => {
                    let combine =
                        |out, left, right, len| user.combine(self, Combination { out, left, right, len });
                    reduction::apply_to_buffers(combine, left, right, datatype.size())
                }
                Reduction::User(user) => user.call(self, input, inout.base, inout.count as usize),
                Reduction::Predefined(kernel) => {
                    let combine = |out, left, right, len| kernel(out, left, right, len);
                    reduction::apply_to_buffers(combine, left, right, datatype.size())
                }
            }
        }
        Ok(())
    }
}

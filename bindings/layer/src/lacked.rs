//! The errors for functions and constants of another library's own, which Ferry lacks.

use std::ffi::{CStr, CString};

use ferry_fortran::constants::ERR_UNSUPPORTED_OPERATION;
use ferry_fortran::protocol::{Object, Site};

use crate::abi::abi;
use crate::plan::Plan;
use crate::rule::Rule::{self, Same};
use crate::{Group, Word};

/// The objects that have error handlers, as the runtime numbers them.
pub const OWNERS: [(Group, Object); 4] = [
    (Group::Comm, Object::Comm),
    (Group::Win, Object::Win),
    (Group::File, Object::File),
    (Group::Session, Object::Session),
];

/// Takes a [`Site`] of the standard ABI, the class of an error and its cause.
pub static RAISE: Plan = Plan::new(c"ferry_fortran_raise", &[Same, Same, Same]);

/// Raises the error for the function `name`.
pub unsafe fn refuse(name: &CStr) -> i32 {
    raise(Site { name: name.as_ptr(), owner: Object::None, handle: 0 }, "this")
}

/// Raises the error for a call that was given `constant`.
#[cold]
pub unsafe fn refuse_constant(plan: &Plan, words: &[Word], constant: &str) -> i32 {
    let owner = plan.rules.iter().zip(words).find_map(|(rule, &word)| {
        let &Rule::Value(group) = rule else { return None };
        Some((OWNERS.iter().find(|owner| owner.0 == group)?.1, abi().inward(group, word)))
    });
    let (owner, handle) = owner.unwrap_or((Object::None, 0));
    let start = plan.name.to_bytes().iter().position(|&letter| letter == b'M').unwrap_or(0);
    raise(Site { name: plan.name[start..].as_ptr(), owner, handle }, constant)
}

/// What is said of anything that Ferry lacks.
pub fn cause(what: &str) -> String {
    format!("{what} is an extension in {}, which Ferry lacks", abi().title())
}

unsafe fn raise(site: Site, what: &str) -> i32 {
    let cause = CString::new(cause(what)).unwrap_or_default();
    RAISE.forward(&[&raw const site as Word, ERR_UNSUPPORTED_OPERATION as Word, cause.as_ptr() as Word])
}

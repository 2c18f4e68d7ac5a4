//! The types that stand for several parameters in a row, apart from the runtime's own such as `Data`.

use ferry_runtime::{Comm, Datatype, Handle, Info, Request, Runtime, Spread, Status};

use super::{ArrayStart, Form, Out};

/// A procedure's last parameters, for glue that serves its blocking, nonblocking and persistent forms.
pub enum Completion<'a> {
    /// There are none.
    None,
    /// It blocks, and gives a status.
    Status(Option<&'a mut Status>),
    /// It does not block.
    Request(Out<Handle<Request>>),
    /// It is persistent.
    Persistent(Handle<Info>, Out<Handle<Request>>),
}

/// A collective's communicator and what follows it.
pub struct CollectiveCall<'a> {
    pub rt: &'a Runtime,
    pub comm: Handle<Comm>,
    pub end: Completion<'a>,
}

/// Where a constructor's datatype goes, with the form of the call, which the datatype remembers.
pub struct NewType<'a> {
    pub rt: &'a Runtime,
    pub form: Form,
    pub place: Out<Handle<Datatype>>,
}

/// A buffer with a count and a displacement for each rank.
pub struct Blocks<T> {
    pub base: *mut u8,
    pub counts: ArrayStart<i64>,
    pub displacements: ArrayStart<i64>,
    pub types: T,
}

/// That of a v form, with one datatype.
pub type Varying = Blocks<Handle<Datatype>>;
/// That of a w form, with a datatype for each rank.
pub type Mixed = Blocks<ArrayStart<Handle<Datatype>>>;

impl Varying {
    pub fn spread(&self) -> Spread<'_> {
        Spread::Varying(self.base, &self.counts, &self.displacements, self.types)
    }
}

impl Mixed {
    pub fn spread(&self) -> Spread<'_> {
        Spread::Mixed(self.base, &self.counts, &self.displacements, &self.types)
    }
}

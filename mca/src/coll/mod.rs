//! Calls to coll components: the open ones, one communicator's modules, and one call's run.

mod arena;
mod run;

use std::ffi::c_void;
use std::rc::Rc;

pub use arena::Arena;
use ferry_core::Error;
use ferry_core::coll::{Kinds, Members, RawMembers, Table};
pub use run::{Combination, Link, Run, Step};

use crate::{Mca, Opened};

/// The selected components, best first.
pub struct Components(Vec<Rc<Opened<Table>>>);

impl Components {
    pub fn open(mca: &Mca) -> Result<Self, Error> {
        let suits = |opened: &Opened<Table>| opened.suits_job(opened.table().abandon.is_some());
        Ok(Self(mca.open_all()?.into_iter().filter(suits).map(Rc::new).collect()))
    }

    /// Offers a communicator to each component.
    pub fn attach(&self, members: &Members<'_>) -> Modules {
        assert!(members.rank < members.size && members.size <= members.peers.len());
        let raw = RawMembers {
            rank: members.rank as u32,
            size: members.size as u32,
            remote_size: (members.peers.len() - members.size) as u32,
            may_share_memory: members.may_share_memory,
            peers: members.peers.as_ptr(),
        };
        let attach = |component: &Rc<Opened<Table>>| {
            let (table, this) = (component.table(), component.this());
            // SAFETY: the table is that of the open component.
            let (module, forced) = unsafe { ((table.attach)(this, &raw), (table.forced)(this)) };
            (!module.is_null()).then(|| {
                component.log(1, || {
                    format!(
                        "serves a communicator of {} ranks, at priority {}",
                        raw.size,
                        component.priority()
                    )
                });
                Attachment { component: component.clone(), module, forced }
            })
        };
        let all: Box<[_]> = self.0.iter().filter_map(attach).collect();
        Modules { is_any_forced: all.iter().any(|attachment| attachment.forced != Kinds::NONE), all }
    }
}

/// The modules of one communicator.
pub struct Modules {
    /// Best first.
    all: Box<[Attachment]>,
    is_any_forced: bool,
}

struct Attachment {
    component: Rc<Opened<Table>>,
    module: *mut c_void,
    forced: Kinds,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: the module came from this component's `attach`.
        unsafe { (self.component.table().detach)(self.module) }
    }
}

//! A transport that panics in the slot that its parameter names.

use std::ffi::CStr;

use ferry_core::btl::{Btl, Inbox, Limits, Pace, Sent};
use ferry_core::{Component, Error, Host, Param, PeerId, Sleep};

const SLOT: Param =
    Param::text(c"btl_panicky_slot", c"reserve", c"Where to panic").one_of(c"open,start,reserve");

struct Panicky(Host);

ferry_core::component!(btl, Panicky);

impl Component for Panicky {
    const NAME: &CStr = c"panicky";
    const ABOUT: &CStr = c"Panics";
    const PRIORITY: i32 = 0;
    const PARAMS: &[Param] = &[SLOT];

    fn open(host: Host) -> Result<Self, Error> {
        assert!(host.text(&SLOT) != "open", "a bug in open");
        Ok(Self(host))
    }
}

impl Btl for Panicky {
    fn limits(&self) -> Limits {
        Limits { max_frame: 4096, eager_limit: 4096, min_bulk: usize::MAX }
    }

    fn reaches(&self, peer: PeerId) -> bool {
        peer != self.0.me()
    }

    fn start(&mut self) -> Result<Vec<u8>, Error> {
        assert!(self.0.text(&SLOT) != "start", "a bug in start");
        Ok(Vec::new())
    }

    fn reserve(&mut self, _peer: PeerId, _len: usize) -> Option<&mut [u8]> {
        panic!("a bug in reserve")
    }

    fn commit(&mut self, _peer: PeerId, _pace: Pace) -> Sent {
        Sent::Done
    }

    fn progress(&mut self, _inbox: &mut Inbox<'_>) -> bool {
        false
    }

    fn arm(&mut self, _sleep: &mut Sleep) -> bool {
        true
    }
}

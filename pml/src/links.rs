//! The started transports, and which of them serves each peer.

use ferry_core::btl::Transport;
use ferry_core::pml::Transports;
use ferry_core::{Host, PeerId};

use crate::frame::{SHORT_LEN, SYNC_LEN};
use crate::peer::{Peer, Route};
use crate::receiving::State;
use crate::steps::Steps;

#[derive(Default)]
pub struct Links {
    router: Option<Transports>,
    /// By the numbers that the router gives.
    pub transports: Vec<Transport>,
    /// The numbers of those on which something may come. One that reaches only this process is left out
    /// until it is sent on.
    polled: Vec<usize>,
    /// Whether ranks take turns on the cores, so that two seldom copy at once.
    is_crowded: bool,
}

impl Links {
    /// Takes on the transports that have been started since the last call.
    pub fn add(&mut self, host: Host, mut router: Transports) {
        self.transports.extend(router.start());
        (self.router, self.is_crowded) = (Some(router), host.crowded());
        for number in 0..self.transports.len() {
            let mut others = (0..host.peer_count()).map(PeerId).filter(|&peer| peer != host.me());
            if !self.polled.contains(&number) && others.any(|peer| self.transports[number].reaches(peer)) {
                self.polled.push(number);
            }
        }
    }

    /// Has each transport deliver what has come, and says whether anything happened.
    #[inline(always)]
    pub fn poll(&mut self, state: &mut State) -> bool {
        match self.polled[..] {
            [number] => {
                state.transport = number;
                self.transports[number].progress(state)
            }
            _ => self.poll_each(state),
        }
    }

    #[inline(never)]
    fn poll_each(&mut self, state: &mut State) -> bool {
        let mut moved = false;
        for &number in &self.polled {
            state.transport = number;
            moved |= self.transports[number].progress(state);
        }
        moved
    }

    /// Says whether every transport has let go of a peer that has failed.
    pub fn abandon(&mut self, host: Host, peer: PeerId) -> bool {
        let abandon = |transport: &mut Transport| {
            transport.abandon(peer).unwrap_or_else(|| {
                host.fail(format_args!(
                    "{peer} has failed, and a transport that reaches it cannot survive that"
                ))
            })
        };
        self.transports
            .iter_mut()
            .filter(|it| it.reaches(peer))
            .map(abandon)
            .filter(|is_done| !is_done)
            .count()
            == 0
    }

    /// The way to a peer, which is chosen when the first frame is sent.
    #[inline(always)]
    pub fn route(&mut self, id: PeerId, peer: &mut Peer) -> Route {
        peer.route.unwrap_or_else(|| self.choose(id, peer))
    }

    #[cold]
    fn choose(&mut self, id: PeerId, peer: &mut Peer) -> Route {
        let transport = self.router.as_mut().expect("the layer is started before it sends").route(id);
        if !self.polled.contains(&transport) {
            self.polled.push(transport);
        }
        let limits = self.transports[transport].limits();
        peer.direct = self.transports[transport].direct_send();
        let short_limit = limits.eager_limit.min(limits.max_frame - SHORT_LEN);
        let shares_memory = self.transports[transport].shares_memory();
        let steps = Steps::new(limits.max_frame - SYNC_LEN, shares_memory, self.is_crowded);
        *peer.route.insert(Route { transport, limits, short_limit, steps })
    }
}

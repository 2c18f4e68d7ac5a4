//! A job inside one thread, on a seeded transport that delays messages and may hold any send until
//! it is received.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use ferry_coll as _;
use ferry_core::coll::{Description, Members};
use ferry_core::pml::{Envelope, Operation, Outcome, Rx, Transfer, Tx};
use ferry_core::{Error, PeerId, ProcessName};
use ferry_mca::coll::{Components, Link, Modules, Run, Step};
use ferry_mca::job::{self, Job, JobInfo};
use ferry_mca::{Catalog, Mca, NodeMap, Params};
use hashbrown::HashMap;

/// One communicator, with every rank's modules.
pub struct World {
    modules: Vec<Modules>,
    host_of: fn(u32) -> u32,
    /// A rank that starts only once the others are stuck. None may end before that.
    pub late: Option<usize>,
}

/// What one call sent.
#[derive(Default)]
pub struct Traffic {
    /// By rank: the messages that it sent and received.
    pub messages: Vec<usize>,
    /// By rank: the bytes that it sent.
    pub bytes: Vec<usize>,
    pub between_hosts: usize,
}

impl World {
    pub fn new(size: usize, host_of: fn(u32) -> u32, settings: &[(&str, &str)]) -> Self {
        let settings: Vec<_> = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let catalog = Catalog::new(Params::from_settings(&settings, &[]), Path::new("/nonexistent")).unwrap();
        let hosts = Vec::from_iter((0..size as u32).map(host_of));
        let node_map =
            NodeMap::new(vec!["simulated".into(); 1 + *hosts.iter().max().unwrap() as usize], &hosts);
        let info =
            JobInfo { name: ProcessName { job: 1, rank: 0 }, app_number: None, crowded: true, node_map };
        let mca = Mca::new(catalog, Arc::new(Hosts(info))).unwrap();
        assert_eq!(mca.catalog.unknown_settings(&[]), [""; 0]);
        let (components, peers) =
            (Components::open(&mca).unwrap(), Vec::from_iter((0..size as u32).map(PeerId)));
        let attach = |rank| components.attach(&Members { rank, size, peers: &peers, may_share_memory: true });
        Self { modules: (0..size).map(attach).collect(), host_of, late: None }
    }

    /// Runs one call on every rank, and returns how each ended. `user` is the operation of those with no kernel.
    pub fn run(&self, calls: &[Description], user: ferry_core::coll::Kernel) -> (Vec<Step>, Traffic) {
        let size = calls.len();
        let traffic = Traffic { messages: vec![0; size], bytes: vec![0; size], between_hosts: 0 };
        let network = RefCell::new(Network {
            host_of: self.host_of,
            lanes: HashMap::new(),
            ready: Vec::new(),
            traffic,
        });
        let runs: Vec<_> = calls.iter().map(|&call| Run::new(call, &mut [])).collect();
        let (mut ends, mut running, mut stalled) = (vec![Step::Idle; size], Vec::from_iter(0..size), 0);
        let mut late = self.late;
        while !running.is_empty() {
            if late.take_if(|_| stalled > 50).is_some() {
                assert_eq!(running.len(), size, "a rank did not wait");
            }
            stalled += 1;
            assert!(stalled < 200, "ranks {running:?} are stuck");
            running.retain(|&rank| {
                if late == Some(rank) || fastrand::u8(..4) == 0 {
                    return true;
                }
                // SAFETY: the runs stay in place, and the caller's buffers outlive them.
                ends[rank] =
                    unsafe { runs[rank].step(&self.modules[rank], &Port { rank, network: &network }) };
                match ends[rank] {
                    Step::Idle => return true,
                    // SAFETY: the streams are the call's own.
                    Step::Combine(it) => unsafe { user(it.out, it.left, it.right, it.len) },
                    _ => {}
                }
                stalled = 0;
                matches!(ends[rank], Step::Advanced | Step::Combine(_))
            });
            if network.borrow_mut().deliver() {
                stalled = 0;
            }
        }
        let Network { lanes, traffic, .. } = network.into_inner();
        assert!(lanes.is_empty(), "messages were left over between {:?}", lanes.keys());
        (ends, traffic)
    }
}

struct Network {
    host_of: fn(u32) -> u32,
    /// By sender and receiver.
    lanes: HashMap<(u32, u32), Lane>,
    /// An entry for each send that has its receive.
    ready: Vec<(u32, u32)>,
    traffic: Traffic,
}

#[derive(Default)]
struct Lane {
    sends: VecDeque<Result<Vec<u8>, Transfer<Tx>>>,
    receives: VecDeque<Transfer<Rx>>,
}

impl Network {
    fn deliver(&mut self) -> bool {
        let any = !self.ready.is_empty();
        for pair in self.ready.extract_if(.., |_| fastrand::u8(..4) != 0) {
            let lane = self.lanes.get_mut(&pair).unwrap();
            let bytes = lane.sends.pop_front().unwrap().unwrap_or_else(take);
            let mut receive = lane.receives.pop_front().unwrap();
            receive.unpack(0, &bytes);
            receive.received(Outcome { source: pair.0 as i32, tag: 0, len: bytes.len() });
            if lane.sends.is_empty() && lane.receives.is_empty() {
                self.lanes.remove(&pair);
            }
        }
        any
    }
}

/// Completes a send.
fn take(send: Transfer<Tx>) -> Vec<u8> {
    let mut bytes = vec![0; send.size()];
    send.pack(0, &mut bytes);
    send.sent();
    bytes
}

/// One rank's way onto the network.
struct Port<'a> {
    rank: usize,
    network: &'a RefCell<Network>,
}

impl Link for Port<'_> {
    fn envelope(&self, member: usize, _: bool) -> Envelope {
        Envelope { context: 0, source: 0, tag: 0, peer: PeerId(member as u32) }
    }

    fn send(&self, transfer: Transfer<Tx>) {
        let (network, pair) =
            (&mut *self.network.borrow_mut(), (self.rank as u32, transfer.envelope().peer.0));
        network.traffic.messages[self.rank] += 1;
        network.traffic.bytes[self.rank] += transfer.size();
        network.traffic.between_hosts += usize::from((network.host_of)(pair.0) != (network.host_of)(pair.1));
        let lane = network.lanes.entry(pair).or_default();
        lane.sends.push_back(if fastrand::bool() { Ok(take(transfer)) } else { Err(transfer) });
        network.ready.extend((lane.sends.len() <= lane.receives.len()).then_some(pair));
    }

    fn recv(&self, transfer: Transfer<Rx>) {
        let (network, pair) =
            (&mut *self.network.borrow_mut(), (transfer.envelope().peer.0, self.rank as u32));
        network.traffic.messages[self.rank] += 1;
        let lane = network.lanes.entry(pair).or_default();
        lane.receives.push_back(transfer);
        network.ready.extend((lane.receives.len() <= lane.sends.len()).then_some(pair));
    }

    fn cancel(&self, _: &Operation) {
        panic!("a call that should have ended by itself was given up");
    }

    fn fail(&self, cause: &str) -> ! {
        panic!("{cause}");
    }
}

struct Hosts(JobInfo);

impl Job for Hosts {
    fn info(&self) -> &JobInfo {
        &self.0
    }
    fn exchange(&self, _: &[u8], transports: &str) -> Result<job::Runs, Error> {
        Ok(job::runs([transports]))
    }
    fn modex_entry(&self, _: u32) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }
    fn warn(&self, message: &str) {
        panic!("{message}");
    }
    fn set_active(&self, _: bool) {}
    fn abort(&self, _: i32, cause: &str) -> ! {
        panic!("{cause}");
    }
}

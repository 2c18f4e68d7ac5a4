//! A job inside one thread, on a seeded transport that delays messages and may hold any send until
//! it is received.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use ferry_coll::TOUCHED_LINES;
use ferry_core::coll::{Description, Form, Kernel, Members};
use ferry_core::pml::{Envelope, Operation, Outcome, Rx, Transfer, Tx, Waker};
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
    /// By rank: the cache lines of shared memory that it touched.
    pub lines: Vec<HashSet<usize>>,
}

impl World {
    pub fn new(size: usize, host_of: fn(u32) -> u32, settings: &[(&str, &str)]) -> Self {
        Self::on_cores(size, host_of, settings, false)
    }

    /// If it is `crowded`, the ranks believe that they outnumber the cores.
    pub fn on_cores(size: usize, host_of: fn(u32) -> u32, settings: &[(&str, &str)], crowded: bool) -> Self {
        // All ranks draw on one process's allowance.
        let settings = [&[("coll_shm_max_communicators", "16384")], settings].concat();
        let settings: Vec<_> = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let catalog = Catalog::new(Params::from_settings(&settings, &[]), Path::new("/nonexistent")).unwrap();
        let hosts = Vec::from_iter((0..size as u32).map(host_of));
        let node_map =
            NodeMap::new(vec!["simulated".into(); 1 + *hosts.iter().max().unwrap() as usize], &hosts);
        let info = JobInfo { name: ProcessName { job: 1, rank: 0 }, app_number: None, crowded, node_map };
        let mca = Mca::new(catalog, Arc::new(Hosts(info))).unwrap();
        assert_eq!(mca.catalog.unknown_settings(&[]), [""; 0]);
        let (components, peers) =
            (Components::open(&mca).unwrap(), Vec::from_iter((0..size as u32).map(PeerId)));
        let attach = |rank| components.attach(&Members { rank, size, peers: &peers, may_share_memory: true });
        Self { modules: (0..size).map(attach).collect(), host_of, late: None }
    }

    /// Runs one call on every rank, and returns how each ended. `user` is the operation of those with no kernel.
    pub fn run(&self, calls: &[Description], user: Kernel) -> (Vec<Step>, Traffic) {
        let (mut ends, traffic) = self.run_all(&[Request::new(calls, user)]);
        (ends.remove(0), traffic)
    }

    /// Runs several calls, and returns how each ended on each rank. Each rank starts them at its own pace: blocking
    /// ones in turn, nonblocking ones in order, and persistent ones in any order.
    pub fn run_all(&self, requests: &[Request]) -> (Vec<Vec<Step>>, Traffic) {
        let size = self.modules.len();
        let (messages, bytes, lines) = (vec![0; size], vec![0; size], vec![HashSet::new(); size]);
        let traffic = Traffic { messages, bytes, between_hosts: 0, lines };
        let network = RefCell::new(Network {
            host_of: self.host_of,
            lanes: HashMap::new(),
            ready: Vec::new(),
            traffic,
        });
        let form = requests[0].runs[0].0.description().form;
        let order = |_| {
            let mut order = Vec::from_iter((0..requests.len()).rev());
            if form == Form::Persistent {
                fastrand::shuffle(&mut order);
            }
            (order, Vec::new())
        };
        let mut ranks = Vec::from_iter((0..size).map(order).enumerate());
        let (mut ends, mut stalled, mut late) = (vec![vec![Step::Idle; size]; requests.len()], 0, self.late);
        while !ranks.is_empty() {
            if late.take_if(|_| stalled > 50).is_some() {
                assert_eq!(ranks.len(), size, "a rank did not wait");
            }
            stalled += 1;
            assert!(stalled < 1000, "ranks are stuck: {ranks:?}");
            ranks.retain_mut(|(rank, (unstarted, running))| {
                if late == Some(*rank) || fastrand::u8(..4) == 0 {
                    return true;
                }
                if form != Form::Blocking || running.is_empty() {
                    running
                        .extend(unstarted.pop().inspect(|&tag| requests[tag].runs[*rank].1.is_due.set(true)));
                }
                running.retain(|&tag| {
                    let (request, port) =
                        (&requests[tag], |alarm| Port { rank: *rank, tag, alarm, network: &network });
                    let (run, alarm) = &request.runs[*rank];
                    if !alarm.is_due.take() && run.is_parked() {
                        return true;
                    }
                    // SAFETY: the runs stay in place, and the caller's buffers outlive them.
                    let step = unsafe { run.step(&self.modules[*rank], &port(alarm)) };
                    network.borrow_mut().traffic.lines[*rank].extend(TOUCHED_LINES.take());
                    match step {
                        Step::Idle => return true,
                        Step::Combine(it) => {
                            // SAFETY: the streams are the call's own.
                            unsafe { (request.user)(it.out, it.left, it.right, it.len) };
                            alarm.is_due.set(true);
                        }
                        _ => {}
                    }
                    (ends[tag][*rank], stalled) = (step, 0);
                    matches!(step, Step::Advanced | Step::Combine(_))
                });
                !(unstarted.is_empty() && running.is_empty())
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

/// One call on every rank. A persistent one may be run again.
pub struct Request {
    runs: Vec<(Run, &'static Alarm)>,
    user: Kernel,
}

impl Request {
    pub fn new(calls: &[Description], user: Kernel) -> Self {
        unsafe extern "C" fn wake(waker: *const Waker) {
            // SAFETY: it is the start of an alarm.
            unsafe { &*waker.cast::<Alarm>() }.is_due.set(true);
        }
        let alarm = || &*Box::leak(Box::new(Alarm { waker: Waker { wake }, is_due: Cell::new(false) }));
        Self { runs: calls.iter().map(|&call| (Run::new(call, &mut []), alarm())).collect(), user }
    }
}

/// A call that is parked takes no step until this is due.
#[repr(C)]
struct Alarm {
    waker: Waker,
    is_due: Cell<bool>,
}

/// A sender, a receiver and a call.
type Route = (u32, u32, usize);

struct Network {
    host_of: fn(u32) -> u32,
    lanes: HashMap<Route, Lane>,
    /// An entry for each send that has its receive.
    ready: Vec<Route>,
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
    tag: usize,
    alarm: &'static Alarm,
    network: &'a RefCell<Network>,
}

impl Link for Port<'_> {
    fn envelope(&self, member: usize, _: bool) -> Envelope {
        Envelope { context: 0, source: 0, tag: 0, peer: PeerId(member as u32) }
    }

    fn send(&self, transfer: Transfer<Tx>) {
        let (network, pair) =
            (&mut *self.network.borrow_mut(), (self.rank as u32, transfer.envelope().peer.0, self.tag));
        // SAFETY: an alarm is never freed.
        unsafe { transfer.set_waker(self.waker()) };
        network.traffic.messages[self.rank] += 1;
        network.traffic.bytes[self.rank] += transfer.size();
        network.traffic.between_hosts += usize::from((network.host_of)(pair.0) != (network.host_of)(pair.1));
        let lane = network.lanes.entry(pair).or_default();
        lane.sends.push_back(if fastrand::bool() { Ok(take(transfer)) } else { Err(transfer) });
        network.ready.extend((lane.sends.len() <= lane.receives.len()).then_some(pair));
    }

    fn recv(&self, transfer: Transfer<Rx>) {
        let (network, pair) =
            (&mut *self.network.borrow_mut(), (transfer.envelope().peer.0, self.rank as u32, self.tag));
        // SAFETY: an alarm is never freed.
        unsafe { transfer.set_waker(self.waker()) };
        network.traffic.messages[self.rank] += 1;
        let lane = network.lanes.entry(pair).or_default();
        lane.receives.push_back(transfer);
        network.ready.extend((lane.receives.len() <= lane.sends.len()).then_some(pair));
    }

    fn cancel(&self, _: &Operation) {
        panic!("a call that should have ended by itself was given up");
    }

    fn waker(&self) -> *const Waker {
        std::ptr::from_ref(self.alarm).cast()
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

//! Runs one job's ranks on one host. The same code serves inside mpirun and inside a daemon.

mod exchange;
mod failures;
mod foreign;
mod notes;
mod output;
mod rank;
mod session;
mod spawn;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZero;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use ferry_control::launcher_request::{Answer, LauncherRequest};
use ferry_control::news::Revocation;
use ferry_control::{ByteBuf, Reply};
use ferry_sys::topology::Cpus;
use rustix::process::Signal;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::spawn_local;

use self::exchange::Exchange;
use self::rank::Rank;
use crate::message::{JobSpec, Order, Report, Stdin};
use crate::tree::Reporter;
use crate::{system, wire};

/// Two output pipes, a socket, a process descriptor and the two ends of a [`KillOnDrop`](crate::system::KillOnDrop).
/// A job that tolerates failures has one more socket.
const FILES_PER_RANK: u64 = 6;

/// The bytes of output that a host may have on their way to the user.
const OUTPUT_WINDOW: usize = 512 << 10;

/// What the tasks that look after a job's ranks share.
pub struct Supervisor {
    spec: JobSpec,
    reporter: Reporter,
    ranks: BTreeMap<u32, Rc<Rank>>,
    socket: String,
    token: u128,
    crowded: bool,
    guard: Option<foreign::Guard>,
    exchange: RefCell<Exchange>,
    output_window: Semaphore,
    /// The way to each rank that reads forwarded standard input.
    readers: RefCell<Vec<mpsc::UnboundedSender<Rc<ByteBuf>>>>,
    stopping: Cell<bool>,
    notes: RefCell<notes::Kept>,
    /// Closes the ranks' socket.
    killed: Notify,
    /// Who waits for the answer to each launcher request, by its number.
    requests: RefCell<HashMap<u64, oneshot::Sender<Answer>>>,
    requests_begun: Cell<u64>,
    /// The revocations that the head has heard of, or is about to.
    revoked: RefCell<HashSet<Revocation>>,
}

impl Supervisor {
    /// Starts the ranks that `spec` puts on the reporter's host.
    pub fn start(spec: JobSpec, reporter: Reporter) -> Result<Rc<Self>> {
        let numbers = (0..).zip(spec.node_map.hosts()).filter(|&(_, host)| host == reporter.host());
        let numbers: Vec<u32> = numbers.map(|(rank, _)| rank).collect();
        let files_per_rank = FILES_PER_RANK + u64::from(spec.tolerance.is_some());
        let (files, limit) = (numbers.len() as u64 * files_per_rank + 32, system::raise_file_limit());
        ensure!(
            files <= limit,
            "{} ranks need {files} open files, but the hard limit (ulimit -Hn) is {limit}",
            numbers.len()
        );
        let bindings = spec.bindings.0[spec.bindings.1[reporter.host() as usize] as usize].clone();

        let (socket, listener) = wire::listen().context("cannot open a socket for the ranks")?;
        let ranks = (0..).zip(&numbers).map(|(local, &number)| {
            let app = spec.programs.partition_point(|&(_, end)| end <= number);
            (number, Rc::new(Rank::new(number, local, app as u32)))
        });
        let neighbours = numbers.len() + spec.load[reporter.host() as usize] as usize;
        let supervisor = Rc::new(Self {
            ranks: ranks.collect(),
            socket,
            token: u128::from_ne_bytes(ferry_sys::random()?),
            // This counts the affinity mask and the cgroup's quota.
            crowded: bindings.shared
                || neighbours > std::thread::available_parallelism().map_or(1, NonZero::get),
            guard: foreign::Guard::new(&spec, &reporter)?,
            exchange: RefCell::new(Exchange::new(numbers.len(), spec.node_map.size() as usize)),
            output_window: Semaphore::new(OUTPUT_WINDOW),
            readers: RefCell::default(),
            stopping: Cell::new(false),
            notes: RefCell::default(),
            killed: Notify::new(),
            requests: RefCell::default(),
            requests_begun: Cell::new(0),
            revoked: RefCell::default(),
            spec,
            reporter,
        });

        spawn_local(session::accept(supervisor.clone(), listener));
        for (rank, cpus) in supervisor.ranks.values().zip(bindings.cpus) {
            let reads = [Stdin::Everyone, Stdin::Forwarded(rank.number)].contains(&supervisor.spec.stdin);
            let (reader, input) = reads.then(mpsc::unbounded_channel).unzip();
            supervisor.readers.borrow_mut().extend(reader);
            spawn_local(rank::run(supervisor.clone(), rank.clone(), cpus.map(Cpus::from_iter), input));
        }
        Ok(supervisor)
    }

    pub fn obey(self: &Rc<Self>, order: Order) {
        match order {
            Order::ModexEntries(modex_entries) => {
                if let Some(runs) = self.exchange.borrow_mut().receive(modex_entries) {
                    self.ranks.values().for_each(|rank| rank.reply(Reply::Exchanged(runs.clone())));
                }
            }
            // If a rank has closed its input, the rest is not wanted.
            Order::Input(bytes) => {
                let bytes = Rc::new(bytes);
                self.readers.borrow_mut().retain(|reader| reader.send(bytes.clone()).is_ok());
            }
            Order::OutputTaken(bytes) => self.output_window.add_permits(bytes as usize),
            Order::Signal(signal) => self.signal(signal),
            // A scheduler signals both mpirun and its daemons, and a second signal would disturb the ranks' clean-up.
            Order::Stop(signal) if self.stopping.get() && signal != Signal::KILL.as_raw() => {}
            Order::Stop(signal) => {
                self.stopping.set(true);
                self.hand_over_notes();
                self.signal(signal);
                self.signal(Signal::CONT.as_raw());
                self.ranks.values().filter(|rank| rank.aborted.get()).for_each(|rank| rank.hang_up());
                let this = self.clone();
                spawn_local(async move {
                    tokio::time::sleep(this.spec.grace).await;
                    this.kill();
                });
            }
            Order::Answer(number, answer) => {
                drop(self.requests.borrow_mut().remove(&number).map(|requester| requester.send(answer)));
            }
            Order::News(news) => self.spread(&news),
            Order::Revoke(revocation) => self.spread_revocation(revocation),
            Order::Fence(rank, reason) => drop(spawn_local(self.clone().fence(rank, reason))),
            Order::Survey(_) | Order::Start(_) => unreachable!("the host handles these"),
        }
    }

    /// Kills every rank at once.
    pub fn kill(&self) {
        self.ranks.values().for_each(|rank| rank.kill());
        self.killed.notify_one();
        self.requests.take();
    }

    fn forward(&self, rank: u32, request: LauncherRequest, requester: oneshot::Sender<Answer>) {
        let number = self.requests_begun.replace(self.requests_begun.get() + 1);
        self.requests.borrow_mut().insert(number, requester);
        self.report(Report::LauncherRequest(rank, number, request));
    }

    fn signal(&self, signal: i32) {
        if let Some(signal) = Signal::from_named_raw(signal) {
            self.ranks.values().for_each(|rank| rank.signal(signal));
        }
    }

    fn report(&self, report: Report) {
        self.reporter.send(report);
    }
}

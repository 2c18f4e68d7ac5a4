//! The helper thread. It runs the connection manager, and tends the engine while the program is computing.
//! It carries no message of a program that is waiting in MPI.

use std::os::fd::{AsFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, mem};

use ferry_core::spawn_thread;
use ferry_core::{Host, PeerId};
use parking_lot::Mutex;
use rustix::event::{EventfdFlags, eventfd};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use crate::connection_manager::{Command, ConnectionManager, Event};
use crate::engine::Engine;

/// How soon to look again at an engine that was in use, in case its user has left without tending it.
const RETRY: Duration = Duration::from_millis(2);

/// The running thread. Dropping it ends the thread.
pub struct Helper {
    mailbox: Arc<Mailbox>,
    thread: Option<JoinHandle<()>>,
}

/// What passes between the engine and the thread.
pub struct Mailbox {
    commands: Mutex<Vec<Command>>,
    events: Mutex<Vec<(PeerId, Event)>>,
    /// The engine needs tending, by whichever thread holds it first.
    due: AtomicBool,
    stopping: AtomicBool,
    bell: OwnedFd,
    alarm: OwnedFd,
}

impl Helper {
    pub fn spawn(
        host: Host,
        manager: ConnectionManager,
        engine: Arc<Mutex<Engine>>,
        mailbox: Arc<Mailbox>,
        interval: Duration,
    ) -> io::Result<Self> {
        let theirs = mailbox.clone();
        let body = move || {
            if catch_unwind(AssertUnwindSafe(|| serve(host, manager, &engine, &theirs, interval))).is_err() {
                host.fail("its helper thread panicked");
            }
        };
        let thread = spawn_thread("ferry-tcp", body)?;
        Ok(Self { mailbox, thread: Some(thread) })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.mailbox.stopping.store(true, Ordering::Release);
        self.mailbox.ring();
        // A panic there has already ended the job.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            commands: Mutex::default(),
            events: Mutex::default(),
            due: AtomicBool::new(false),
            stopping: AtomicBool::new(false),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            alarm: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?,
        })
    }

    pub fn command(&self, command: Command) {
        self.commands.lock().push(command);
        self.ring();
    }

    /// Makes tending due after `delay`, without waking the thread now.
    pub fn set_alarm(&self, delay: Duration) {
        let time =
            Itimerspec { it_interval: Default::default(), it_value: delay.try_into().unwrap_or_default() };
        // It fails only for a bad descriptor or time.
        let _ = timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &time);
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.due.load(Ordering::Relaxed)
    }

    /// Takes the news, and with it the duty to tend.
    pub fn collect(&self) -> Vec<(PeerId, Event)> {
        self.due.swap(false, Ordering::AcqRel);
        mem::take(&mut self.events.lock())
    }

    fn make_due(&self) {
        self.due.store(true, Ordering::Release);
    }

    fn ring(&self) {
        // It fails only when the counter is full, and then the thread wakes anyway.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

fn serve(
    host: Host,
    mut manager: ConnectionManager,
    engine: &Mutex<Engine>,
    mailbox: &Mailbox,
    interval: Duration,
) {
    let mut next_check = Instant::now() + interval;
    while !mailbox.stopping.load(Ordering::Acquire) {
        let deadline = if mailbox.is_due() { Instant::now() + RETRY } else { next_check };
        let ready = manager.wait(&[mailbox.bell.as_fd(), mailbox.alarm.as_fd()], deadline);
        let now = Instant::now();
        let has_rung = |fd: &OwnedFd| ready.has(fd) && rustix::io::read(fd, &mut [0; 8]).is_ok();
        let mut tell = |peer, events| {
            mailbox.events.lock().push((peer, events));
            mailbox.make_due();
        };
        if has_rung(&mailbox.bell) {
            let commands = mem::take(&mut *mailbox.commands.lock());
            commands.into_iter().for_each(|command| manager.execute(command, now, &mut tell));
        }
        manager.step(&ready, now, &mut tell);
        if has_rung(&mailbox.alarm) {
            mailbox.make_due();
        }
        if now >= next_check {
            next_check = now + interval;
            mailbox.make_due();
        }
        if mailbox.is_due() && engine.try_lock().is_some_and(|mut engine| engine.tend()) {
            host.wake();
        }
    }
}

//! The helper thread. It runs the connection manager, and tends the engine while the program is computing.
//! It carries no message of a program that is waiting in MPI.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem};

use ferry_core::{Host, PeerId};
use ferry_sys::{EventFd, Helper};
use parking_lot::Mutex;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use crate::connection_manager::{Command, ConnectionManager, Event};
use crate::engine::Engine;

/// How soon to look again at an engine that was in use, in case its user has left without tending it.
const RETRY: Duration = Duration::from_millis(2);

/// What passes between the engine and the thread.
pub struct Mailbox {
    commands: Mutex<Vec<Command>>,
    events: Mutex<Vec<(PeerId, Event)>>,
    /// The engine needs tending, by whichever thread holds it first.
    due: AtomicBool,
    wakeup: Arc<EventFd>,
    alarm: OwnedFd,
}

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            commands: Mutex::default(),
            events: Mutex::default(),
            due: AtomicBool::new(false),
            wakeup: EventFd::new()?.into(),
            alarm: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?,
        })
    }

    pub fn command(&self, command: Command) {
        self.commands.lock().push(command);
        self.wakeup.notify();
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
}

/// Starts the thread.
pub fn spawn(
    host: Host,
    mut manager: ConnectionManager,
    engine: Arc<Mutex<Engine>>,
    mailbox: Arc<Mailbox>,
    interval: Duration,
) -> io::Result<Helper> {
    let (mut next_check, fail) = (Instant::now() + interval, move |why: &str| host.fail(why));
    Helper::spawn("ferry-tcp", mailbox.wakeup.clone(), fail, move || {
        let deadline = if mailbox.is_due() { Instant::now() + RETRY } else { next_check };
        let ready = manager.wait(&[mailbox.wakeup.as_fd(), mailbox.alarm.as_fd()], deadline);
        let now = Instant::now();
        let mut tell = |peer, events| {
            mailbox.events.lock().push((peer, events));
            mailbox.make_due();
        };
        if ready.has(&mailbox.wakeup) && mailbox.wakeup.clear() {
            let commands = mem::take(&mut *mailbox.commands.lock());
            commands.into_iter().for_each(|command| manager.execute(command, now, &mut tell));
        }
        manager.step(&ready, now, &mut tell);
        if ready.has(&mailbox.alarm) && rustix::io::read(&mailbox.alarm, &mut [0; 8]).is_ok() {
            mailbox.make_due();
        }
        if now >= next_check {
            next_check = now + interval;
            mailbox.make_due();
        }
        if mailbox.is_due() && engine.try_lock().is_some_and(|mut engine| engine.tend()) {
            host.wake();
        }
    })
}

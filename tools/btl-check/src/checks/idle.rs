//! Checks in which one process computes, sleeps or has gone.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ferry_core::Sleep;
use ferry_core::btl::Pace;

use super::frames::{mixed, pace, receive_all, send_all};
use crate::endpoint::Endpoint;
use crate::protocol::Finding;

/// Long enough for the other process to have fallen asleep, or to have run out of room.
const PAUSE: Duration = Duration::from_millis(50);
/// A transport that holds more than this for one peer is taken to have no bound.
const MOST_HELD: usize = 256 << 20;
/// More sleeps than this in one `PAUSE` are a busy loop.
const MOST_SLEEPS: u32 = 1000;

pub fn late(end: &mut Endpoint) -> Finding {
    let taken = end.is_sender() && end.try_send(end.partner, 8, Pace::Now);
    if end.is_sender() {
        end.progress_for(4 * PAUSE);
    }
    end.meet_idly(0);
    if !taken {
        send_all(end, &[8]);
    }
    receive_all(end, &[8]);
    end.expect_silence();
    Finding::Kept
}

pub fn pressure(end: &mut Endpoint) -> Finding {
    if end.partner == end.me {
        return alone();
    }
    connect(end);
    for len in [end.limits.max_frame, 200] {
        let lengths = fill(end, len);
        receive_all(end, &lengths);
        send_all(end, &[len]);
        receive_all(end, &[len]);
        end.expect_silence();
    }
    Finding::Kept
}

pub fn done(end: &mut Endpoint) -> Finding {
    let max = end.limits.max_frame;
    for lengths in
        [vec![8], vec![8], vec![max], vec![24; 40], mixed(end, 1000), vec![max; (16 << 20) / max.max(4096)]]
    {
        if end.is_receiver() && lengths.len() > 1 {
            // The sender gets ahead, so that its last frames find the way full.
            sleep(PAUSE / 5);
        }
        send_all(end, &lengths);
        end.flush(end.partner);
        receive_all(end, &lengths);
        end.meet_idly(0);
    }
    end.expect_silence();
    Finding::Kept
}

pub fn rest(end: &mut Endpoint) -> Finding {
    connect(end);
    let brief = || {
        let mut sleep = Sleep::default();
        sleep.at_most(PAUSE / 5);
        sleep
    };
    end.wait("progress() to be false and arm() to be true, with no traffic", |end| {
        (!end.progress() && end.sleep(brief())).then_some(())
    });
    let (start, mut sleeps) = (Instant::now(), 0);
    while start.elapsed() < PAUSE {
        sleeps += u32::from(!end.progress() && end.sleep(brief()));
        if sleeps > MOST_SLEEPS {
            end.fail("with no traffic, every sleep ends at once: a descriptor given to arm() stays readable");
        }
    }
    end.expect_silence();
    Finding::Kept
}

pub fn wake_for_frame(end: &mut Endpoint) -> Finding {
    end.sleepy = true;
    // The first two frames find the receiver asleep. The rest race with its arming.
    for round in 0..500 {
        if end.is_sender() {
            if round < 2 {
                sleep(PAUSE);
            }
            end.send(end.partner, 8, pace(round));
        }
        end.receive(end.partner, 8);
        if !end.is_sender() {
            end.send(end.partner, 8, pace(round));
        }
    }
    end.expect_silence();
    Finding::Kept
}

pub fn wake_for_room(end: &mut Endpoint) -> Finding {
    if end.partner == end.me {
        return alone();
    }
    connect(end);
    let max = end.limits.max_frame;
    let (waiting, more) = (fill(end, max), mixed(end, 2000));
    end.sleepy = end.is_sender();
    if end.is_receiver() {
        sleep(PAUSE);
    }
    send_all(end, &[max]);
    send_all(end, &more);
    end.flush(end.partner);
    [&waiting[..], &[max], &more].into_iter().for_each(|lengths| receive_all(end, lengths));
    end.expect_silence();
    Finding::Kept
}

pub fn shutdown(end: &mut Endpoint) -> Finding {
    connect(end);
    end.sleepy = true;
    let lengths = mixed(end, 1000);
    send_all(end, &lengths);
    for (number, &len) in lengths.iter().enumerate() {
        if !end.is_receiver() {
            break;
        }
        if [0, 900, 990].contains(&number) {
            sleep(PAUSE);
            // Like a messaging layer's credits, this frame is awaited by nobody, and may come too late.
            end.try_send(end.partner, 8, Pace::Now);
        }
        end.receive(end.partner, len);
    }
    Finding::Kept
}

fn alone() -> Finding {
    Finding::Skipped("the transport reaches only its own process".into())
}

/// Passes a frame each way.
fn connect(end: &mut Endpoint) {
    end.send(end.partner, 8, Pace::Now);
    end.receive(end.partner, 8);
    end.flush(end.partner);
    end.meet();
    end.meet_idly(0);
}

/// Sends frames to a receiver that is computing until there is no room, and returns their lengths.
fn fill(end: &mut Endpoint, len: usize) -> Vec<usize> {
    end.meet_idly(0);
    let (mut count, mut refusals) = (0, 0);
    while end.is_sender() && refusals < 20 {
        if end.try_send(end.partner, len, pace(count)) {
            (count, refusals) = (count + 1, 0);
        } else {
            refusals += 1;
            end.progress();
        }
        if count * len > MOST_HELD {
            end.fail(format!(
                "it took {} MiB for a peer that read nothing, and never said Busy",
                MOST_HELD >> 20
            ));
        }
    }
    vec![len; end.meet_idly(count)]
}

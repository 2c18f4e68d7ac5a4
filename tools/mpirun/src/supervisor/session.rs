//! The connections from MPI processes.

use std::rc::Rc;
use std::time::Duration;

use ferry_control::news::Span;
use ferry_control::note::{Frame, Note};
use ferry_control::{Hello, Purpose, Reply, Request, Welcome, frame};
use rustix::io::Errno;
use rustix::process::{self, Pid};
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Supervisor;
use super::failures::serve_news;
use super::rank::{Holder, Rank};
use crate::message::{Cause, Phase, Report};
use crate::wire::{self, MAX_HELLO};

const HELLO_PATIENCE: Duration = Duration::from_secs(30);

/// How many connections from other users may be waiting to prove themselves.
const MAX_STRANGERS: usize = 16;

/// Each MPI program that a wrapper runs in turn is a job of its own to any that it connects to. This
/// keeps their numbers far apart, since contexts are counted from them.
const PROGRAM_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

pub async fn accept(supervisor: Rc<Supervisor>, listener: UnixListener) {
    let strangers = std::sync::Arc::new(Semaphore::new(MAX_STRANGERS));
    loop {
        let (stream, peer) = tokio::select! {
            accepted = wire::accept(&listener) => accepted,
            () = supervisor.killed.notified() => return,
        };
        let stranger = peer.uid() != process::geteuid().as_raw();
        if let Ok(place) = strangers.clone().try_acquire_many_owned(stranger.into()) {
            spawn_local(greet(supervisor.clone(), stream, peer.pid().and_then(Pid::from_raw), place));
        }
    }
}

async fn greet(
    supervisor: Rc<Supervisor>,
    mut stream: UnixStream,
    pid: Option<Pid>,
    place: OwnedSemaphorePermit,
) {
    let Ok(Ok(hello)) = timeout(HELLO_PATIENCE, wire::read::<Hello>(&mut stream, MAX_HELLO)).await else {
        return;
    };
    let Some(rank) = supervisor.ranks.get(&hello.rank).filter(|_| hello.token == supervisor.token) else {
        return;
    };
    let forward = |request, requester| supervisor.forward(rank.number, request, requester);
    match hello.purpose {
        Purpose::LauncherRequest => return wire::serve_request(stream, forward).await,
        Purpose::News => {
            drop(place);
            return serve_news(rank, stream).await;
        }
        Purpose::Session => {}
    }

    let earlier = rank.holder.borrow().as_ref().map(|holder| holder.pid);
    // The end of an earlier program's connection may not have been read yet.
    if earlier.is_none_or(|earlier| earlier.is_some_and(is_gone)) {
        rank.end_session().await;
    }
    if rank.holder.borrow().is_some() {
        if let Ok(frame) = frame::encode(&Reply::Taken) {
            let _ = stream.write_all(&frame).await;
        }
        return;
    }

    let ((replies, queue), (news, unheard)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    if rank.admit(Holder { pid, replies, news }).is_ok() {
        let programs_before = rank.exchanges.get();
        rank.job.set(supervisor.spec.id.wrapping_add(PROGRAM_STRIDE.wrapping_mul(programs_before.into())));
        rank.unheard.set(Some(unheard));
        rank.reply(Reply::Welcome(Welcome {
            job: rank.job.get(),
            app_number: rank.app,
            crowded: supervisor.crowded,
            node_map: supervisor.spec.node_map.clone(),
            universe: supervisor.spec.universe,
            parent: supervisor.spec.parent.filter(|_| programs_before == 0),
            watch: supervisor.spec.watch,
            tolerance: supervisor.spec.tolerance,
        }));
        rank.session.set(Some(spawn_local(serve(supervisor.clone(), rank.clone(), stream, queue))));
    }
}

async fn serve(
    supervisor: Rc<Supervisor>,
    rank: Rc<Rank>,
    mut stream: UnixStream,
    mut replies: mpsc::UnboundedReceiver<Reply>,
) {
    let (mut reader, mut writer) = stream.split();
    let listen = async {
        while let Ok(request) = wire::read(&mut reader, frame::MAX_LENGTH).await {
            handle(&supervisor, &rank, request);
        }
    };
    let answer = async {
        while let Some(reply) = replies.recv().await {
            let Ok(frame) = frame::encode(&reply) else { break };
            if writer.write_all(&frame).await.is_err() {
                break;
            }
        }
        // What was sent before this can still be read, and then `listen` sees the end.
        let _ = rustix::net::shutdown(writer.as_ref(), rustix::net::Shutdown::Both);
        std::future::pending().await
    };
    tokio::select! {
        () = listen => {}
        () = answer => {}
    }
    if rank.phase.get() == Phase::Active {
        supervisor.report_death(&rank);
    }
    rank.disconnected();
}

fn handle(supervisor: &Supervisor, rank: &Rank, request: Request) {
    match request {
        Request::Exchange(modex, transports) => {
            rank.exchanges.update(|count| count + 1);
            let reports = supervisor.exchange.borrow_mut().publish((rank.number, (modex, transports)));
            reports.for_each(|report| supervisor.report(report));
        }
        Request::ModexEntry(owner) => {
            rank.reply(Reply::ModexEntry(supervisor.exchange.borrow().modex_entry(owner)))
        }
        Request::Warn(text) => supervisor.report(Report::Warning(text)),
        Request::Note(note) => supervisor.take_note(rank.number, note),
        Request::Crash(record) => supervisor.take_note(rank.number, Note::Crash(Frame::read_all(&record))),
        Request::Active(active) => rank.phase.set(if active { Phase::Active } else { Phase::Finalized }),
        Request::Revoke(revocation) => supervisor.revoke(revocation),
        Request::Unreachable(process, cause) => {
            supervisor.report(Report::Unreachable(rank.number, supervisor.for_head(rank, process), cause))
        }
        Request::Finishing => {
            supervisor.report(Report::Finishing(Span { job: rank.job.get(), first: rank.number, count: 1 }))
        }
        Request::Abort { status, cause } => {
            rank.aborted.set(true);
            let cause = Cause::Aborted { code: status, reason: cause };
            supervisor.report(Report::Failed { rank: rank.number, cause });
            if supervisor.stopping.get() {
                rank.hang_up();
            }
        }
    }
}

fn is_gone(pid: Pid) -> bool {
    process::test_kill_process(pid) == Err(Errno::SRCH)
}

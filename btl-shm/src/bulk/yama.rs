//! Letting peers in where Yama allows only a process's ancestors to reach its memory.

use std::collections::HashSet;
use std::fs;

use ferry_core::{Host, PeerId};
use rustix::process::{PTracer, Pid, set_ptracer};

use crate::address::Address;

/// Yama lets a process name one other, whose descendants may then reach it. This names the nearest
/// ancestor that it shares with the peers of its own job, which is their launcher.
#[derive(Default)]
pub struct Tracer {
    admitted: HashSet<PeerId>,
    /// How many generations up the named ancestor is.
    height: usize,
}

impl Tracer {
    pub fn admit(&mut self, host: Host, peer: PeerId, address: &Address) {
        if self.admitted.insert(peer)
            && fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim() == "1")
            && host.peer(peer).name.job == host.peer(host.me()).name.job
            && let Some((height, ancestor)) = common_ancestor(std::process::id(), address.handle().pid())
            && height > self.height
            && let Some(ancestor) = Pid::from_raw(ancestor as i32)
            && set_ptracer(PTracer::ProcessID(ancestor)).is_ok()
        {
            self.height = height;
        }
    }
}

/// The nearest ancestor of both processes, short of `init`, and how far above `own` it is.
fn common_ancestor(own: u32, other: u32) -> Option<(usize, u32)> {
    let theirs: HashSet<u32> = lineage(other).collect();
    lineage(own).enumerate().find(|(_, pid)| theirs.contains(pid))
}

fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(pid), |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    })
    .take_while(|&pid| pid > 1)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn siblings_meet_at_their_parent_and_nobody_at_init() {
        let mut children = [(); 2].map(|()| Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
        assert_eq!(common_ancestor(children[0].id(), children[1].id()), Some((1, std::process::id())));
        assert_eq!(common_ancestor(children[0].id(), 1), None);
        for child in &mut children {
            child.wait().unwrap();
        }
    }
}

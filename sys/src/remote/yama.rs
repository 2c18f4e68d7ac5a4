//! Letting peers in where Yama allows only a process's ancestors to reach its memory.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::process::{PTracer, Pid, set_ptracer};

/// Lets the process `pid`, which is of this job, reach this one's memory.
///
/// Yama lets a process name one other, whose descendants may then reach it. This names the nearest
/// ancestor that it shares with all that it has admitted, which is their launcher.
pub fn admit(pid: u32) {
    static IS_NEEDED: LazyLock<bool> = LazyLock::new(|| {
        fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim() == "1")
    });
    /// Those admitted, and how many generations up the named ancestor is.
    static STATE: Mutex<(BTreeSet<u32>, usize)> = Mutex::new((BTreeSet::new(), 0));
    let (admitted, named) = &mut *STATE.lock();
    if *IS_NEEDED
        && admitted.insert(pid)
        && let Some((height, ancestor)) = common_ancestor(std::process::id(), pid)
        && height > *named
        && let Some(ancestor) = Pid::from_raw(ancestor as i32)
        && set_ptracer(PTracer::ProcessID(ancestor)).is_ok()
    {
        *named = height;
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

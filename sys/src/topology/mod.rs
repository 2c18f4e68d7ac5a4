//! How a host's CPUs are grouped into cores, caches, NUMA nodes and packages.
//!
//! Each question reads only the files of `/sys` that answer it. hwloc would first load the whole
//! machine, which takes longer than Ferry takes to run a small job.
//!
//! ```
//! use ferry_sys::topology::{Cpus, Level, last_level_cache, numa_node};
//!
//! let binding = Cpus::binding()?;
//! let cpu = binding.first().unwrap();
//! println!("CPU {cpu} is on node {:?}, and shares a cache with {:?}", numa_node(cpu), last_level_cache(cpu));
//! // Two processes are in one package if this is the same for both, and is not `None`.
//! let package = Level::Package.holding(&binding).and_then(|cpus| cpus.first());
//! # std::io::Result::Ok(())
//! ```

mod cpus;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;

pub use self::cpus::{Cpus, Mask, parse_list};

const CPUS: &str = "/sys/devices/system/cpu";

/// A kind of group of CPUs, from the smallest up. A NUMA node may also be smaller than a cache, or
/// larger than a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Level {
    /// A hardware thread, which is what the kernel calls a CPU.
    Thread,
    Core,
    L1Cache,
    L2Cache,
    L3Cache,
    Numa,
    Package,
    Host,
}

/// The CPU on which this thread was running a moment ago.
#[inline]
pub fn current_cpu() -> u32 {
    rustix::thread::sched_getcpu() as u32
}

impl Level {
    /// Every level, in order.
    pub const ALL: [Self; 8] = {
        use Level::*;
        [Thread, Core, L1Cache, L2Cache, L3Cache, Numa, Package, Host]
    };

    /// All the CPUs of the object that `cpu` is in, unless the kernel knows of none.
    pub fn around(self, cpu: u32) -> Option<Cpus> {
        let file = match self {
            Self::Thread => return Some(Cpus::from_iter([cpu])),
            Self::Core => format!("cpu{cpu}/topology/thread_siblings_list"),
            Self::L1Cache => cache_file(cpu, 1)?,
            Self::L2Cache => cache_file(cpu, 2)?,
            Self::L3Cache => cache_file(cpu, 3)?,
            Self::Numa => format!("cpu{cpu}/node{}/cpulist", numa_node(cpu)?),
            Self::Package => format!("cpu{cpu}/topology/core_siblings_list"),
            Self::Host => "online".to_owned(),
        };
        read(&file)?.parse().ok()
    }

    /// All the CPUs of the object that has the whole of `cpus`, if one has.
    pub fn holding(self, cpus: &Cpus) -> Option<Cpus> {
        self.around(cpus.first()?).filter(|object| cpus.is_subset(object))
    }

    /// Divides `cpus` among their objects. Where the kernel knows of none, each CPU has a core and small
    /// caches of its own, and all share the rest.
    pub fn divide(self, cpus: &Cpus) -> Vec<Cpus> {
        let (mut left, mut objects) = (std::collections::BTreeSet::from_iter(cpus.iter()), Vec::new());
        while let Some(first) = left.pop_first() {
            let others: Vec<_> = match self.around(first) {
                Some(object) => object.iter().filter(|cpu| left.remove(cpu)).collect(),
                None if self < Self::L3Cache => Vec::new(),
                None => std::mem::take(&mut left).into_iter().collect(),
            };
            objects.push(others.into_iter().chain([first]).collect());
        }
        objects
    }
}

/// The kernel's number for the NUMA node of `cpu`, as a device's `numa_node` file gives it.
pub fn numa_node(cpu: u32) -> Option<u32> {
    let mut entries = fs::read_dir(format!("{CPUS}/cpu{cpu}")).ok()?.flatten();
    entries.find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
}

/// The CPUs that share the outermost cache of `cpu`.
pub fn last_level_cache(cpu: u32) -> Option<Cpus> {
    [Level::L3Cache, Level::L2Cache, Level::L1Cache].into_iter().find_map(|level| level.around(cpu))
}

/// The CPUs of `objects`, which may be of any levels, in an order that keeps those of each object together.
/// It is that of hwloc's logical numbers.
pub fn logical_order<'a>(objects: impl IntoIterator<Item = &'a Cpus>) -> Vec<u32> {
    let mut objects = Vec::from_iter(objects);
    objects.sort_by_key(|object| Reverse(object.len()));
    let mut paths = HashMap::<u32, Vec<Option<u32>>>::new();
    for object in objects {
        object.iter().for_each(|cpu| paths.entry(cpu).or_default().push(object.first()));
    }
    let mut cpus = Vec::from_iter(paths.into_iter().map(|(cpu, path)| (path, cpu)));
    cpus.sort_unstable();
    cpus.into_iter().map(|(_, cpu)| cpu).collect()
}

/// The kernel lists a CPU's caches from the innermost out, and one for data before one for instructions.
fn cache_file(cpu: u32, level: u32) -> Option<String> {
    let folder = |index| format!("cpu{cpu}/cache/index{index}");
    let mut levels =
        (level - 1..).map_while(|index| Some((index, read(&format!("{}/level", folder(index)))?)));
    let (index, _) = levels.find(|(_, text)| text.trim().parse() == Ok(level))?;
    Some(format!("{}/shared_cpu_list", folder(index)))
}

fn read(file: &str) -> Option<String> {
    fs::read_to_string(format!("{CPUS}/{file}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_divides_the_binding() {
        let binding = Cpus::binding().unwrap();
        for level in Level::ALL {
            let mut cpus: Vec<_> = level.divide(&binding).iter().flat_map(Cpus::iter).collect();
            cpus.sort_unstable();
            assert!(binding.iter().eq(cpus), "{level:?}");
        }
    }

    #[test]
    fn the_order_goes_through_one_package_before_the_next() {
        let objects = ["0,4", "1,5", "2,6", "3,7", "0,2,4,6", "1,3,5,7"].map(|list| list.parse().unwrap());
        assert_eq!(logical_order(&objects), [0, 4, 2, 6, 1, 5, 3, 7]);
    }
}

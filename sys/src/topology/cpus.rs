//! Sets of CPUs of any size, and the kernel's affinity masks.

use std::collections::BTreeSet;
use std::ffi::c_ulong;
use std::str::FromStr;
use std::{fmt, io};

const WORD: u32 = c_ulong::BITS;

/// Far above the kernel's own limit of 8,192. It keeps a mistyped range from filling memory.
const MAX_CPUS: u32 = 1 << 16;

/// A set of CPUs by the kernel's numbers, written as the kernel writes it: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpus(BTreeSet<u32>);

/// A set in the kernel's form.
#[derive(Clone, Debug)]
pub struct Mask(Vec<c_ulong>);

impl Cpus {
    /// Those that this process may run on, which are those of its first thread.
    pub fn binding() -> io::Result<Self> {
        let mut words = vec![0 as c_ulong; libc::CPU_SETSIZE as usize / WORD as usize];
        // SAFETY: the call writes no more than the size that it is given.
        while unsafe {
            libc::sched_getaffinity(libc::getpid(), size_of_val(&*words), words.as_mut_ptr().cast())
        } != 0
        {
            // The kernel refuses a mask that is shorter than its own.
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::InvalidInput || words.len() as u32 * WORD >= MAX_CPUS {
                return Err(error);
            }
            words.resize(words.len() * 2, 0);
        }
        let used = (0..).zip(words).filter(|&(_, word)| word != 0);
        let bits = |(index, word): (u32, c_ulong)| {
            (0..WORD).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * WORD + bit)
        };
        Ok(used.flat_map(bits).collect())
    }

    /// The numbers, from the lowest up.
    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        self.0.iter().copied()
    }

    /// The lowest number. That of an object's CPUs tells it from the host's other objects of its level.
    pub fn first(&self) -> Option<u32> {
        self.0.first().copied()
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `cpu` is one of them.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.contains(&cpu)
    }

    /// Whether `other` has all of them.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    /// The set as a mask.
    pub fn mask(&self) -> Mask {
        let mut words = vec![0; self.0.last().map_or(0, |last| last / WORD) as usize + 1];
        self.iter().for_each(|cpu| words[(cpu / WORD) as usize] |= 1 << (cpu % WORD));
        Mask(words)
    }
}

impl Mask {
    /// Binds the calling thread, and so all that it starts. This is safe between `fork` and `exec`.
    pub fn bind(&self) -> io::Result<()> {
        // SAFETY: the call reads no more than the size that it is given.
        match unsafe { libc::sched_setaffinity(0, size_of_val(&*self.0), self.0.as_ptr().cast()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Its words, as the system calls for memory policies take a set of NUMA nodes.
    pub fn words(&self) -> &[c_ulong] {
        &self.0
    }
}

impl FromIterator<u32> for Cpus {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

/// Reads a list such as `8,0-3`, and keeps its order and its repeats.
pub fn parse_list(text: &str) -> Result<Vec<u32>, String> {
    let number = |word: &str| word.trim().parse().ok().filter(|&cpu: &u32| cpu < MAX_CPUS);
    let mut cpus = Vec::new();
    for item in text.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match number(first).zip(number(last)) {
            Some((first, last)) if first <= last && cpus.len() < MAX_CPUS as usize => {
                cpus.extend(first..=last)
            }
            _ => {
                return Err(format!(
                    "'{}' is not a list of numbers such as 0-3,8",
                    text.trim().escape_debug()
                ));
            }
        }
    }
    Ok(cpus)
}

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_list(text).map(Self::from_iter)
    }
}

impl fmt::Display for Cpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = Vec::from_iter(self.iter());
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_and_written_as_the_kernel_does() {
        assert_eq!("4100, 0-2,1,64\n".parse::<Cpus>().unwrap().to_string(), "0-2,64,4100");
        assert_eq!(parse_list("3,0-1,3"), Ok(vec![3, 0, 1, 3]));
        for wrong in ["", "1,", "3-1", "-1", "a", "0-4000000000"] {
            assert!(parse_list(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_mask_beyond_1024_cpus_binds_the_thread() {
        let own = Cpus::binding().unwrap().iter().last().unwrap();
        let bound = move || {
            Cpus::from_iter([own, 60_000]).mask().bind().unwrap();
            std::fs::read_to_string("/proc/thread-self/status").unwrap()
        };
        let status = std::thread::spawn(bound).join().unwrap();
        assert!(status.contains(&format!("Cpus_allowed_list:\t{own}\n")), "{status}");
    }
}

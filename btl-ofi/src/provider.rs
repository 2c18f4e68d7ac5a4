//! Which of libfabric's providers to use.

use std::path::Path;

/// The providers that drive a fast network's adapter.
const HARDWARE: &[&str] = &["cxi", "efa", "gni", "opx", "psm2", "psm3", "verbs"];
/// The software providers that are worth having, best first. Others come last.
const SOFTWARE: &[&str] = &["shm", "tcp"];
/// Where the kernel lists the adapters of those providers.
const DEVICE_CLASSES: &[&str] = &["/sys/class/infiniband", "/sys/class/cxi", "/sys/class/gni"];

/// What the user's settings and the job's layout allow.
pub struct Preference {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Empty for any.
    pub domain: String,
    /// Whether the user has asked for nothing, so that TCP is better than a software provider.
    pub hardware_only: bool,
    pub has_remote_peers: bool,
}

/// A provider on one of its domains.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// A core provider, and after a `;` any utility provider that is layered on it.
    pub provider: String,
    pub domain: String,
}

impl Preference {
    /// The index of the best candidate. Among equals that is the first, which libfabric prefers.
    pub fn choose(&self, candidates: &[Candidate]) -> Result<usize, String> {
        let admitted = candidates.iter().enumerate().filter(|(_, candidate)| self.admits(candidate));
        admitted.min_by_key(|(_, candidate)| self.rank(candidate)).map(|(index, _)| index).ok_or_else(|| {
            let mut offered: Vec<String> = candidates.iter().map(Candidate::to_string).collect();
            offered.sort();
            offered.dedup();
            let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
            format!("libfabric has no {}; those that suit this job are: {offered}", self.wish())
        })
    }

    fn admits(&self, candidate: &Candidate) -> bool {
        let listed = |list: &[String]| list.iter().any(|name| candidate.answers_to(name));
        (self.include.is_empty() || listed(&self.include))
            && !listed(&self.exclude)
            && (self.domain.is_empty() || self.domain == candidate.domain)
            && (!self.hardware_only || (HARDWARE.contains(&candidate.core()) && !candidate.is_slow()))
    }

    /// Lower is better.
    fn rank(&self, candidate: &Candidate) -> impl Ord {
        let core = candidate.core();
        let software = SOFTWARE.iter().position(|&name| name == core).unwrap_or(SOFTWARE.len());
        let wrong_reach = (candidate.domain == "lo") == self.has_remote_peers;
        (candidate.is_slow(), !HARDWARE.contains(&core), software, wrong_reach, core != candidate.provider)
    }

    fn wish(&self) -> String {
        let mut wish = String::from(if self.hardware_only { "hardware provider" } else { "provider" });
        for (words, value) in [
            ("named", self.include.join(" or ")),
            ("other than", self.exclude.join(" and ")),
            ("on the domain", self.domain.clone()),
        ] {
            if !value.is_empty() {
                wish += &format!(" {words} {value}");
            }
        }
        wish
    }
}

impl Candidate {
    fn core(&self) -> &str {
        self.provider.split(';').next().unwrap_or_default()
    }

    fn answers_to(&self, name: &str) -> bool {
        self.provider == name || self.provider.split(';').any(|part| part == name)
    }

    /// Reliability in software, over unreliable datagrams.
    fn is_slow(&self) -> bool {
        self.answers_to("ofi_rxd")
    }
}

impl std::fmt::Display for Candidate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.provider, self.domain)
    }
}

/// Whether a hardware provider might find an adapter. This takes microseconds, and asking libfabric
/// up to a second.
pub fn has_adapter() -> bool {
    DEVICE_CLASSES
        .iter()
        .any(|class| Path::new(class).read_dir().is_ok_and(|mut devices| devices.next().is_some()))
}

/// The names in a list that commas separate.
pub fn names(list: &str) -> Vec<String> {
    list.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "verbs;ofi_rxd mlx5_0-dgram,tcp;ofi_rxm lo,tcp;ofi_rxm eth0,verbs;ofi_rxm mlx5_0,verbs;ofi_rxm mlx5_1,sockets eth0,tcp eth0,tcp lo";

    fn chosen(change: impl FnOnce(&mut Preference)) -> String {
        let candidate = |text: &str| {
            text.split_once(' ')
                .map(|(provider, domain)| Candidate { provider: provider.into(), domain: domain.into() })
        };
        let candidates: Vec<Candidate> = HOST.split(',').filter_map(candidate).collect();
        let (include, exclude, domain) = Default::default();
        let mut preference =
            Preference { include, exclude, domain, hardware_only: false, has_remote_peers: true };
        change(&mut preference);
        preference.choose(&candidates).map_or_else(|why| why, |index| candidates[index].to_string())
    }

    #[test]
    fn hardware_comes_first_and_unasked_nothing_else_will_do() {
        assert_eq!(chosen(|_| ()), "verbs;ofi_rxm on mlx5_0");
        assert_eq!(chosen(|it| it.hardware_only = true), "verbs;ofi_rxm on mlx5_0");
        let why = chosen(|it| (it.hardware_only, it.exclude) = (true, names("ofi_rxm")));
        assert!(why.starts_with("libfabric has no hardware provider other than ofi_rxm; "), "{why}");
    }

    #[test]
    fn lists_and_the_layout_narrow_the_choice() {
        assert_eq!(chosen(|it| it.exclude = names(" Verbs, ")), "tcp on eth0");
        assert_eq!(chosen(|it| it.include = names("tcp;ofi_rxm")), "tcp;ofi_rxm on eth0");
        assert_eq!(chosen(|it| (it.include, it.has_remote_peers) = (names("tcp"), false)), "tcp on lo");
        assert_eq!(chosen(|it| it.domain = "mlx5_1".into()), "verbs;ofi_rxm on mlx5_1");
    }
}

//! Which of libfabric's providers to use, and on which adapters.

use ferry_sys::adapters::Adapter;

use crate::adapter::CACHE_OFF;

/// The providers that drive a fast network's adapter.
const HARDWARE: &[&str] = &["cxi", "efa", "gni", "opx", "psm2", "psm3", "verbs"];
/// The providers that keep one connection to each peer.
const CONNECTED: &[&str] = &["net", "tcp", "verbs"];
/// Those that have a domain for each adapter, and leave the choice among them to their user.
const BY_ADAPTER: &[&str] = &["cxi", "efa", "verbs"];
/// Those whose adapter serves puts and gets by itself.
const OFFLOADED: &[&str] = &["cxi", "gni", "verbs"];
/// Those that are asked for atomics. `ofi_rxm` has only an emulation, which changes its order of messages.
const WITH_ATOMICS: &[&str] = &["cxi", "psm3", "shm"];
/// The hardware providers that keep registrations in libfabric's own cache, unless that is turned off.
const CACHING: &[&str] = &["cxi", "efa", "opx", "verbs"];

/// What the user's settings allow.
pub struct Preference {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Empty for any.
    pub domains: Vec<String>,
    /// Whether the user has asked for nothing, so that TCP is better than a software provider.
    pub hardware_only: bool,
}

/// A provider on one of its domains.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// A core provider, and after a `;` any utility provider that is layered on it.
    pub provider: String,
    pub domain: String,
    /// Equal for domains that can reach each other.
    pub network: String,
    /// Whether its adapter is as near to this rank as any.
    is_near: bool,
    /// Whether it drives a fast network's adapter.
    pub is_hardware: bool,
    is_connected: bool,
}

impl Preference {
    /// The indices of the candidates to use. The first is for frames, and is the nearest that other ranks' can reach.
    pub fn choose(&self, candidates: &[Candidate]) -> Result<Vec<usize>, String> {
        let best = self.best(candidates)?;
        let Candidate { provider, network, .. } = &candidates[best];
        let mut rails = vec![best];
        if self.domains.len() > 1 || BY_ADAPTER.contains(&candidates[best].core()) {
            for (index, candidate) in candidates.iter().enumerate() {
                let is_new = rails.iter().all(|&rail| candidates[rail].domain != candidate.domain);
                if is_new && candidate.provider == *provider && self.admits(candidate) {
                    rails.push(index);
                }
            }
        }
        rails.sort_by_key(|&rail| !candidates[rail].is_near);
        let first = rails.iter().position(|&rail| candidates[rail].network == *network).unwrap_or_default();
        rails[..=first].rotate_right(1);
        let is_any_near = rails.iter().any(|&rail| candidates[rail].is_near);
        let first = rails[0];
        rails.retain(|&rail| rail == first || candidates[rail].is_near || !is_any_near);
        Ok(rails)
    }

    /// Among equals that is the first, which libfabric prefers.
    fn best(&self, candidates: &[Candidate]) -> Result<usize, String> {
        let admitted = candidates.iter().enumerate().filter(|(_, candidate)| self.admits(candidate));
        admitted.min_by_key(|(_, candidate)| candidate.rank()).map(|(index, _)| index).ok_or_else(|| {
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
            && (self.domains.is_empty() || self.domains.contains(&candidate.domain))
            && (!self.hardware_only || (candidate.is_hardware && !candidate.is_slow()))
    }

    fn wish(&self) -> String {
        let mut wish = String::from(if self.hardware_only { "hardware provider" } else { "provider" });
        for (words, value) in [
            ("named", self.include.join(" or ")),
            ("other than", self.exclude.join(" and ")),
            ("on the domain", self.domains.join(" or ")),
        ] {
            if !value.is_empty() {
                wish += &format!(" {words} {value}");
            }
        }
        wish
    }
}

impl Candidate {
    /// `adapters` are this host's.
    pub fn new(provider: String, domain: String, network: String, adapters: &[Adapter]) -> Self {
        let is_near = adapters.iter().all(|it| it.is_near || domain.split('-').next() != Some(&it.name));
        let mut candidate =
            Self { provider, domain, network, is_near, is_hardware: false, is_connected: false };
        // `psm3` also runs over sockets. Its domain is a device, or a list such as `autoselect_one:eth0;eth1`,
        // and a device with several addresses has a suffix for each.
        let mut devices = candidate.domain.rsplit(':').next().unwrap_or_default().split(';');
        let on_adapters =
            devices.all(|device| adapters.iter().any(|adapter| device.starts_with(&adapter.name)));
        candidate.is_hardware =
            HARDWARE.contains(&candidate.core()) && (candidate.core() != "psm3" || on_adapters);
        candidate.is_connected = CONNECTED.contains(&candidate.core()) && !candidate.is_slow();
        candidate
    }

    /// Whether it sends to each peer over one ordered connection. If that breaks, the provider makes another
    /// and may not say what was lost. The kernel signals these providers' descriptors, whereas those of others,
    /// such as `psm3`, may fire only while some thread drives progress.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// Whether each of its sends is a system call.
    pub fn is_sockets(&self) -> bool {
        self.is_connected && !self.is_hardware
    }

    /// Whether a utility provider makes its messages.
    pub fn is_layered(&self) -> bool {
        self.core() != self.provider
    }

    pub fn is_offloaded(&self) -> bool {
        OFFLOADED.contains(&self.core()) && !self.is_slow()
    }

    pub fn may_have_atomics(&self) -> bool {
        WITH_ATOMICS.contains(&&*self.provider)
    }

    /// Whether registering is slow, because it pins pages and the provider keeps none for later.
    pub fn lacks_cache(&self) -> bool {
        let is_set = |&(name, value): &(&str, &str)| std::env::var(name).is_ok_and(|text| text == value);
        CACHING.contains(&self.core()) && CACHE_OFF.iter().any(is_set)
    }

    pub fn is_shared_memory(&self) -> bool {
        self.core() == "shm"
    }

    /// Whether it reaches no other host.
    pub fn is_local(&self) -> bool {
        self.is_shared_memory() || self.domain == "lo"
    }

    /// Lower is better. The layout of the job plays no part, since it may later meet any other job.
    fn rank(&self) -> impl Ord {
        let core = self.core();
        (
            self.is_slow(),
            self.is_local(),
            !self.is_hardware,
            core != "tcp" && !self.is_hardware,
            self.is_layered(),
        )
    }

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

/// The names in a list that commas separate.
pub fn names(list: &str) -> Vec<String> {
    list.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "psm3 eth0,shm shm,verbs;ofi_rxd mlx5_0-dgram,tcp;ofi_rxm lo,tcp;ofi_rxm eth0,verbs;ofi_rxm mlx5_0,verbs;ofi_rxm mlx5_1,sockets eth0,tcp eth0,tcp lo";

    fn chosen(change: impl FnOnce(&mut Preference)) -> String {
        let candidate = |text: &str| {
            let (provider, domain) = text.split_once(' ')?;
            Some(Candidate::new(provider.into(), domain.into(), String::new(), &near("mlx5_0,mlx5_1")))
        };
        let candidates: Vec<Candidate> = HOST.split(',').filter_map(candidate).collect();
        let (include, exclude, domains) = Default::default();
        let mut preference = Preference { include, exclude, domains, hardware_only: false };
        change(&mut preference);
        preference.choose(&candidates).map_or_else(|why| why, |rails| candidates[rails[0]].to_string())
    }

    fn near(list: &str) -> Vec<Adapter> {
        names(list).into_iter().map(|name| Adapter { name, is_near: true }).collect()
    }

    #[test]
    fn frames_take_the_nearest_adapter_on_the_first_network_and_stripes_the_other_near_ones() {
        let rails = |networks: [&str; 4], is_near: [u8; 4]| {
            let adapters =
                [0, 1, 2, 3].map(|at| Adapter { name: format!("mlx5_{at}"), is_near: is_near[at] == 1 });
            let verbs = |at: usize| {
                Candidate::new(
                    "verbs;ofi_rxm".into(),
                    adapters[at].name.clone(),
                    networks[at].into(),
                    &adapters,
                )
            };
            let (include, exclude, domains) = Default::default();
            Preference { include, exclude, domains, hardware_only: true }
                .choose(&[0, 1, 2, 3, 3].map(verbs))
                .unwrap()
        };
        assert_eq!(rails(["a"; 4], [1, 1, 0, 0]), [0, 1]);
        assert_eq!(rails(["a"; 4], [0, 0, 1, 1]), [2, 3]);
        assert_eq!(rails(["a"; 4], [0; 4]), [0, 1, 2, 3]);
        assert_eq!(rails(["a", "b", "b", "a"], [0, 0, 1, 1]), [3, 2]);
        assert_eq!(rails(["a", "b", "c", "d"], [0, 0, 1, 1]), [0, 2, 3]);
    }

    #[test]
    fn hardware_comes_first_and_unasked_nothing_else_will_do() {
        assert_eq!(chosen(|_| ()), "verbs;ofi_rxm on mlx5_0");
        assert_eq!(chosen(|it| it.hardware_only = true), "verbs;ofi_rxm on mlx5_0");
        let why = chosen(|it| (it.hardware_only, it.exclude) = (true, names("ofi_rxm")));
        assert!(why.starts_with("libfabric has no hardware provider other than ofi_rxm; "), "{why}");
    }

    #[test]
    fn psm3_is_hardware_only_on_adapters() {
        let on = |domain: &str| {
            Candidate::new("psm3".into(), domain.into(), String::new(), &near("irdma0,irdma1")).is_hardware
        };
        assert!(on("irdma0") && on("irdma1-0") && on("autoselect_one:irdma0;irdma1"));
        assert!(!on("eth0") && !on("autoselect_one:eth0;eth1") && !on(""));
    }

    #[test]
    fn lists_narrow_the_choice() {
        assert_eq!(chosen(|it| it.exclude = names(" Verbs, ")), "tcp on eth0");
        assert_eq!(chosen(|it| it.include = names("tcp;ofi_rxm")), "tcp;ofi_rxm on eth0");
        assert_eq!(chosen(|it| it.include = names("shm,tcp")), "tcp on eth0");
        assert_eq!(chosen(|it| it.domains = names("mlx5_1")), "verbs;ofi_rxm on mlx5_1");
    }
}

//! Settings that sites and job scripts have written for Open MPI.
//!
//! A list of its components says how Open MPI is to use the machine. Taken at its word it would end a job here, or leave
//! it without a component that it needs, so Ferry makes its own choice instead.

use crate::{Filter, Value};

/// The components of Open MPI 3 to 5, in one framework.
struct Framework {
    name: &'static str,
    /// Those that Ferry has nothing called after.
    own: &'static str,
    shared: &'static str,
    /// If one of Ferry's is needed for some calls whatever else there is, the shared names that it answers to.
    needed: Option<&'static str>,
}

const FRAMEWORKS: &[Framework] = &[
    Framework { name: "pml", own: "ucx cm yalla pami bfo monitoring v crcpw", shared: "ob1", needed: None },
    Framework { name: "accelerator", own: "null rocm ze", shared: "cuda", needed: None },
    Framework {
        name: "btl",
        own: "openib uct smcuda usnic ugni portals4 scif mx udapl",
        shared: "self sm vader tcp ofi",
        needed: None,
    },
    Framework {
        name: "coll",
        own: "basic tuned libnbc inter self sync adapt hcoll ucc cuda accelerator fca ml hierarch monitoring \
              ftagree portals4 xhc acoll",
        shared: "sm han",
        needed: Some(""),
    },
    Framework {
        name: "osc",
        own: "ucx portals4 monitoring",
        shared: "sm pt2pt rdma",
        needed: Some("pt2pt rdma"),
    },
    Framework {
        name: "io",
        own: "romio romio314",
        shared: "ompio romio321 romio341",
        needed: Some("ompio romio321 romio341"),
    },
];

/// The names that versions of Open MPI have for parameters that Ferry has too.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("rmaps_default_mapping_policy", "rmaps_base_mapping_policy"),
    ("rmaps_default_ranking_policy", "rmaps_base_ranking_policy"),
    ("hwloc_default_binding_policy", "hwloc_base_binding_policy"),
    ("orte_default_hostfile", "ras_default_hostfile"),
    ("prte_default_hostfile", "ras_default_hostfile"),
    ("orte_rsh_agent", "plm_rsh_agent"),
];

pub(crate) fn usual_name(name: String) -> String {
    OTHER_NAMES.iter().find(|(other, _)| *other == name).map_or(name, |(_, usual)| usual.to_string())
}

/// What `--mca pml ucx` stands for, where nothing else is set: UCX between any two processes, with or without an adapter.
pub(crate) const FOR_UCX: [(&str, &str); 2] =
    [("btl_ucx_priority", "60"), ("btl_ucx_needs_adapter", "false")];

/// Whether the list for `framework` asks for that. A site's variable does not, since shared memory is quicker within a
/// host, and UCX is chosen unasked wherever it has an adapter.
pub(crate) fn asks_for_ucx(framework: &str, list: &Value) -> bool {
    let names_it = |filter: Filter| filter.included().iter().any(|name| name == "ucx");
    framework == "pml" && !list.source.is_open_mpis() && Filter::parse(&list.text).is_ok_and(names_it)
}

/// Whether the list for `framework` is to be ignored. `exists` says whether Ferry has a component, and
/// `is_bypassed` whether Open MPI would not have used the framework at all.
pub(crate) fn is_its_list(
    framework: &str,
    list: &Value,
    exists: impl Fn(&str) -> bool,
    is_bypassed: bool,
) -> bool {
    let (Some(known), Ok(filter)) =
        (FRAMEWORKS.iter().find(|it| it.name == framework), Filter::parse(&list.text))
    else {
        return false;
    };
    let has = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    // Vendors add components of their own. A transport must be known by name, since it may be one that encrypts.
    let may_be_vendors = list.source.is_open_mpis() && framework != "btl";
    let is_own =
        |name: &String| !has(known.shared, name) && (may_be_vendors || has(known.own, name)) && !exists(name);
    let (Filter::Include(names) | Filter::Exclude(names)) = &filter;
    if names.is_empty() || !names.iter().all(|name| has(known.shared, name) || is_own(name)) {
        return false;
    }
    is_bypassed
        || filter.included().iter().any(is_own)
        || known.needed.is_some_and(|needed| !filter.admits(|name| has(needed, name)))
}

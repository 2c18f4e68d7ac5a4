//! What there is to show, whatever the format.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use ferry_core::Param;
use ferry_mca::{Catalog, Declared, Entry, ParamError, Rejected, Value};

/// The part of the installation that was asked about.
pub struct Report {
    pub prefix: PathBuf,
    /// By framework, best first.
    pub components: Vec<Component>,
    pub rejected: Vec<Rejected>,
    pub groups: Vec<Group>,
    /// The settings that would stop a job.
    pub errors: BTreeSet<String>,
}

pub struct Component {
    pub entry: Entry,
    pub priority: i64,
    /// Whether its framework's list admits it.
    pub selected: bool,
}

/// The parameters of one component, or of a framework's `base`.
pub struct Group {
    pub framework: String,
    pub component: &'static str,
    pub params: Vec<(Declared, Value)>,
}

/// What was asked about. `None` means all.
pub struct Scope {
    framework: Option<String>,
    component: Option<String>,
    with_params: bool,
}

const BASE: &str = "base";

impl Scope {
    pub const SUMMARY: Self = Self { framework: None, component: None, with_params: false };

    pub fn parameters(framework: &str, component: &str) -> Self {
        let name = |word: &str| Some(word.to_lowercase()).filter(|word| word != "all");
        Self { framework: name(framework), component: name(component), with_params: true }
    }

    fn has(&self, framework: &str, answers_to: impl Fn(&str) -> bool) -> bool {
        self.framework.as_ref().is_none_or(|name| name == framework)
            && self.component.as_deref().is_none_or(answers_to)
    }
}

impl Report {
    pub fn new(catalog: &Catalog, prefix: &Path, general: &[Param], scope: &Scope) -> Result<Self> {
        let (entries, general) = (catalog.all(), Declared::general(general));
        let frameworks: BTreeSet<&str> = entries
            .iter()
            .map(|entry| -> &str { entry.framework() })
            .chain(general.iter().map(section))
            .collect();
        let mut report = Self {
            prefix: prefix.into(),
            components: Vec::new(),
            rejected: catalog.rejected(),
            groups: Vec::new(),
            errors: BTreeSet::new(),
        };
        report.rejected.retain(|it| scope.has(&it.plugin.framework, |name| name == it.plugin.name));
        for &framework in &frameworks {
            let members: Vec<&Entry> =
                entries.iter().filter(|entry| entry.framework() == framework).collect();
            if scope.has(framework, |name| name == BASE) {
                let mut base =
                    if members.is_empty() { Vec::new() } else { Declared::of_framework(framework) };
                base.extend(general.iter().filter(|it| section(it) == framework).cloned());
                report.add_group(catalog, framework, BASE, base);
            }
            let members =
                members.into_iter().filter(|entry| scope.has(framework, |name| entry.answers_to(name)));
            report.add_components(catalog, framework, members.collect());
        }
        if report.groups.is_empty() && report.rejected.is_empty() {
            match (&scope.framework, &scope.component) {
                (Some(name), _) if !frameworks.contains(name.as_str()) => {
                    bail!(
                        "there is no framework named {name}; the known ones are {}",
                        Vec::from_iter(frameworks).join(", ")
                    )
                }
                (Some(framework), Some(name)) => {
                    drop(catalog.find(framework, name).map_err(|why| anyhow!(why))?)
                }
                (_, name) => bail!("there is no component named {}", name.as_deref().unwrap_or_default()),
            }
        }
        if !scope.with_params {
            report.groups.clear();
        }
        Ok(report)
    }

    fn add_components(&mut self, catalog: &Catalog, framework: &str, entries: Vec<&Entry>) {
        if entries.is_empty() {
            return;
        }
        let selected =
            catalog.selected(framework).map_err(|error| self.errors.insert(error.to_string())).ok();
        let component = |entry: &Entry| Component {
            priority: catalog.priority(entry).map_or(0, |value| value.number),
            selected: selected.as_ref().is_none_or(|names| names.contains(&entry.name())),
            entry: entry.clone(),
        };
        let mut components: Vec<Component> = entries.into_iter().map(component).collect();
        components.sort_by_key(|component| (-component.priority, component.entry.name()));
        for Component { entry, .. } in &components {
            self.add_group(catalog, framework, entry.name(), Declared::of_component(entry));
        }
        self.components.extend(components);
    }

    fn add_group(
        &mut self,
        catalog: &Catalog,
        framework: &str,
        component: &'static str,
        params: Vec<Declared>,
    ) {
        let mut group = Group { framework: framework.into(), component, params: Vec::new() };
        for declared in params {
            let value =
                catalog.value_of(&declared).inspect_err(|error| self.errors.extend([error.to_string()]));
            match value {
                Ok(value) => group.params.push((declared, value)),
                // A bad value is shown as it was set, beside the help that says what would be right.
                Err(ParamError::Value { text, origin: source, .. }) => {
                    group.params.push((declared, Value { text, number: 0, source }))
                }
                Err(_) => {}
            }
        }
        self.groups.push(group);
    }
}

/// The first word of a general parameter's name, which stands for its framework.
fn section(declared: &Declared) -> &str {
    declared.name.split('_').next().unwrap_or_default()
}

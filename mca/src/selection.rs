//! A framework's include or exclude list.

use ferry_core::Param;

use crate::{ParamError, Params};

/// The value of a parameter such as `btl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// `a,b`: only these.
    Include(Vec<String>),
    /// `^a,b`, or nothing: all but these.
    Exclude(Vec<String>),
}

impl Filter {
    /// Reads a list. Case, order and spaces mean nothing.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (excluding, list) = text.trim().strip_prefix('^').map_or((false, text), |list| (true, list));
        let names = list.split(',').map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
        let names: Vec<String> = names.collect();
        if names.iter().any(|name| name.contains('^')) {
            return Err("a list either includes (a,b) or excludes (^a,b), so ^ may only come first".into());
        }
        Ok(if excluding || names.is_empty() { Self::Exclude(names) } else { Self::Include(names) })
    }

    /// The names that were asked for.
    pub fn included(&self) -> &[String] {
        match self {
            Self::Include(names) => names,
            Self::Exclude(_) => &[],
        }
    }

    /// Whether a component passes, given a test for whether it answers to a name.
    pub fn admits(&self, answers_to: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Include(names) => names.iter().any(|name| answers_to(name)),
            Self::Exclude(names) => !names.iter().any(|name| answers_to(name)),
        }
    }
}

impl Params {
    /// Those of `components` that the list in `param` admits, for the frameworks that run before there is a job, and so
    /// before a plugin could be given a host. Each has its names, the usual one first.
    pub fn select<'a, T>(
        &self,
        param: &Param,
        components: &'a [(&[&str], T)],
    ) -> Result<Vec<&'a T>, ParamError> {
        let (framework, list) = (param.name(), self.get(param)?);
        let filter = Filter::parse(&list.text).map_err(|problem| list.error(framework, problem))?;
        let exists = |name: &String| components.iter().any(|(names, _)| names.contains(&name.as_str()));
        if let Some(name) = filter.included().iter().find(|name| !exists(name)) {
            if list.source.is_open_mpis() {
                return Self::default().select(param, components);
            }
            let known = components.iter().map(|(names, _)| names[0]).collect();
            return Err(list.error(framework, no_such_component(framework, name, known)));
        }
        let admitted = components.iter().filter(|(names, _)| filter.admits(|name| names.contains(&name)));
        Ok(admitted.map(|(_, component)| component).collect())
    }
}

pub(crate) fn no_such_component(framework: &str, name: &str, known: Vec<&str>) -> String {
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    format!("there is no {framework} component named {name}; the known ones are {known}")
}

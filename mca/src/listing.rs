//! The parameters that exist: those that components declare, and those that follow from their names.

use std::ops::RangeInclusive;

use ferry_core::Param;

use crate::Entry;

pub(crate) const COMPONENT_PATH: Param = Param::text(
    c"mca_base_component_path",
    c"",
    c"Folders of plugins, separated by colons, to search before the installation's lib/ferry",
);
const LIST: Param =
    Param::text(c"", c"", c"The components to use (a,b), or those to leave out (^a,b). Empty means all");
const VERBOSITY: Param =
    Param::integer(c"", c"", c"1 shows which components are chosen and why; higher levels show more")
        .within(i32::MIN as i64, i32::MAX as i64);
const PRIORITY: Param = Param::integer(c"", c"", c"Among the components that can do a job, the highest wins")
    .within(i32::MIN as i64, i32::MAX as i64);

/// A parameter, whose name and default may be made at run time.
#[derive(Clone, Debug)]
pub struct Declared {
    /// Its full name.
    pub name: String,
    /// Its default, as a user would type it.
    pub default: String,
    /// Gives its type and its help.
    pub(crate) like: Param,
}

/// The values that a parameter takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Domain {
    Flag,
    Integer(RangeInclusive<i64>),
    Size,
    /// One of these words, whose index is the value's number.
    Choice(Vec<&'static str>),
    Text,
}

impl Declared {
    /// `others`, and the parameters of the component architecture itself.
    pub fn general(others: &[Param]) -> Vec<Self> {
        others.iter().chain([&COMPONENT_PATH, &crate::cache::SIZE]).map(Self::from).collect()
    }

    /// A framework's own parameters.
    pub fn of_framework(framework: &str) -> Vec<Self> {
        vec![Self::list(framework), Self::verbosity(framework)]
    }

    /// A component's parameters, with its priority.
    pub fn of_component(entry: &Entry) -> Vec<Self> {
        [Self::priority(entry)].into_iter().chain(entry.params().iter().map(Self::from)).collect()
    }

    /// What it means.
    pub fn help(&self) -> &'static str {
        self.like.help()
    }

    /// The values that it takes.
    pub fn domain(&self) -> Domain {
        match self.like.kind {
            Param::FLAG => Domain::Flag,
            Param::INTEGER => Domain::Integer(self.like.min..=self.like.max),
            Param::SIZE => Domain::Size,
            _ if self.like.choices().is_empty() => Domain::Text,
            _ => Domain::Choice(self.like.choices().split(',').collect()),
        }
    }

    /// The text and the number that `text` would give it, or what is wrong with that.
    pub fn parse(&self, text: &str) -> Result<(String, i64), String> {
        crate::params::parse(&self.like, text)
    }

    /// The values that it takes, in words.
    pub fn kind(&self) -> String {
        let Param { min, max, kind, .. } = self.like;
        let noun = match kind {
            Param::FLAG => return "true or false".into(),
            Param::INTEGER => "integer",
            Param::SIZE => "size",
            _ if self.like.choices().is_empty() => return "text".into(),
            _ => return format!("one of {}", self.like.choices().replace(',', ", ")),
        };
        let has_floor = if kind == Param::SIZE { min > 0 } else { min > i32::MIN.into() };
        match (has_floor, max < i32::MAX.into()) {
            (false, false) => noun.into(),
            (true, false) => format!("{noun}, at least {min}"),
            (false, true) => format!("{noun}, at most {max}"),
            (true, true) => format!("{noun} from {min} to {max}"),
        }
    }

    pub(crate) fn list(framework: &str) -> Self {
        Self { name: framework.into(), default: String::new(), like: LIST }
    }

    pub(crate) fn verbosity(framework: &str) -> Self {
        Self { name: format!("{framework}_base_verbose"), default: "0".into(), like: VERBOSITY }
    }

    pub(crate) fn priority(entry: &Entry) -> Self {
        let default = entry.descriptor.priority.to_string();
        Self { name: format!("{}_priority", entry.key()), default, like: PRIORITY }
    }
}

impl From<&Param> for Declared {
    fn from(param: &Param) -> Self {
        Self { name: param.name().into(), default: param.default().into(), like: *param }
    }
}

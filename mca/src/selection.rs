//! A framework's include or exclude list.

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

//! One component, as its descriptor describes it.

use std::path::PathBuf;

use ferry_core::{Descriptor, Param, static_text};

/// A component that can be opened.
#[derive(Clone)]
pub struct Entry {
    pub(crate) descriptor: &'static Descriptor,
    /// The plugin that holds it, unless it is built in.
    pub file: Option<PathBuf>,
}

impl Entry {
    /// The component's framework.
    pub fn framework(&self) -> &'static str {
        // SAFETY: a descriptor's strings and parameters live for ever; so below.
        unsafe { static_text(self.descriptor.framework) }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        // SAFETY: see `framework`.
        unsafe { static_text(self.descriptor.name) }
    }

    /// Its one-line description.
    pub fn about(&self) -> &'static str {
        // SAFETY: see `framework`.
        unsafe { static_text(self.descriptor.about) }
    }

    /// Its other names.
    pub fn aliases(&self) -> impl Iterator<Item = &'static str> + use<> {
        // SAFETY: see `framework`.
        unsafe { static_text(self.descriptor.aliases) }
            .split(',')
            .map(str::trim)
            .filter(|alias| !alias.is_empty())
    }

    /// The parameters that it declares.
    pub fn params(&self) -> &'static [Param] {
        match self.descriptor.param_count {
            0 => &[],
            // SAFETY: see `framework`.
            count => unsafe { std::slice::from_raw_parts(self.descriptor.params, count as usize) },
        }
    }

    /// `<framework>_<name>`.
    pub fn key(&self) -> String {
        format!("{}_{}", self.framework(), self.name())
    }

    /// Whether `name` is its name or an alias.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name() == name || self.aliases().any(|alias| alias == name)
    }
}

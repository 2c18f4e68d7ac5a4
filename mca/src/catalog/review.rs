//! Looks over the user's settings when a job starts.

use ferry_core::{Error, Param};

use super::Catalog;
use crate::params::Setting;
use crate::{Declared, open_mpi};

impl Catalog {
    /// Fails on a bad list or value for any of these frameworks, which would otherwise show only when a
    /// program first needed one. A framework that has no settings costs nothing.
    pub fn check_settings(&self, frameworks: &[&str]) -> Result<(), Error> {
        for framework in frameworks {
            let concerns = |setting: &Setting| setting.name.split('_').next() == Some(framework);
            if !self.params.borrow().settings().iter().any(concerns) {
                continue;
            }
            let choices = self.select(framework)?.choices;
            if choices.is_empty() {
                let list = self.value_of(&Declared::list(framework))?;
                return Err(list.error(framework, format!("it leaves no {framework} component")).into());
            }
            let declared = choices.iter().flat_map(|choice| Declared::of_component(&choice.entry));
            declared
                .chain(Declared::of_framework(framework))
                .try_for_each(|it| self.value_of(&it).map(drop))?;
        }
        Ok(())
    }

    /// A warning for each folder of plugins that cannot be listed, and for each setting that has no effect:
    /// one that is meant for Open MPI, or whose name is not a component's, a framework's or one of `others`.
    /// Open MPI's own variables get one only for a value that Ferry's parameter of that name cannot take.
    pub fn unknown_settings(&self, others: &[Param]) -> Vec<String> {
        let settings = self.params.borrow().settings().to_vec();
        if settings.is_empty() {
            return self.bad_folders.clone();
        }
        let known = self.declared(others);
        if settings
            .iter()
            .any(|it| !it.source.is_open_mpis() && known.iter().all(|known| known.name != it.name))
        {
            // The name may belong to a plugin that no list admitted. Opening one renames its aliases.
            self.open_plugins(|_| true);
        }
        let (settings, known) = (self.params.borrow().settings().to_vec(), self.declared(others));
        self.bad_folders
            .iter()
            .cloned()
            .chain(settings.iter().filter_map(|it| self.warning(it, &known)))
            .collect()
    }

    fn declared(&self, others: &[Param]) -> Vec<Declared> {
        let mut known = Declared::general(others);
        for entry in self.entries.borrow().iter() {
            known.extend(Declared::of_framework(entry.framework()));
            known.extend(Declared::of_component(entry));
        }
        known
    }

    fn warning(&self, Setting { name, text, source }: &Setting, known: &[Declared]) -> Option<String> {
        let ignoring = |why: &str| format!("ignoring {name} = \"{text}\" ({source}): {why}");
        match (known.iter().find(|declared| declared.name == *name), source.is_open_mpis()) {
            (Some(declared), true) => declared.parse(text).err().map(|problem| ignoring(&problem)),
            (Some(declared), false) => {
                let list = self.value_of(declared).ok().filter(|value| value.source == *source)?;
                (self.is_open_mpis(name, &list) && !open_mpi::asks_for_ucx(name, &list))
                    .then(|| ignoring("it is about Open MPI's components, and Ferry chooses among its own"))
            }
            (None, true) => None,
            (None, false) => {
                let distances =
                    known.iter().map(|it| (strsim::damerau_levenshtein(&it.name, name), &it.name));
                let near = distances.min().filter(|&(edits, _)| edits <= (name.len() / 6).clamp(1, 3));
                let hint = near.map(|(_, nearest)| format!("; the nearest is {nearest}"));
                Some(format!("unknown parameter {name} ({source}){}", hint.unwrap_or_default()))
            }
        }
    }
}

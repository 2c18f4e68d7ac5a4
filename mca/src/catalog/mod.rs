//! Every component that exists, and which of them the user's lists select.

mod review;

use std::cell::RefCell;
use std::path::Path;

use ferry_core::{Error, Param, Registration};

use crate::listing::COMPONENT_PATH;
use crate::selection::no_such_component;
use crate::{
    Declared, Entry, Filter, ParamError, Params, PluginFile, Rejected, Source, Value, loader, open_mpi,
};

/// The component of each framework that serves a process's traffic with itself. No list removes it.
const ALWAYS_PRESENT: &str = "self";

/// The built-in components and the plugins on disk. A plugin is opened only if a list admits it.
pub struct Catalog {
    params: RefCell<Params>,
    entries: RefCell<Vec<Entry>>,
    unopened: RefCell<Vec<PluginFile>>,
    rejected: RefCell<Vec<Rejected>>,
    /// A warning for each folder of the component path that cannot be listed.
    bad_folders: Vec<String>,
}

/// The result of a framework's include or exclude list.
pub(crate) struct Selection {
    /// Best first.
    pub choices: Vec<Choice>,
    /// The plugins that the list admits, but that cannot be used.
    pub skipped: Vec<Rejected>,
}

/// A selected component.
pub(crate) struct Choice {
    pub entry: Entry,
    pub priority: i64,
    /// Whether the user asked for it by name.
    pub requested: bool,
}

impl Catalog {
    /// Lists the components linked into this program, and the plugins of the installation at `prefix`.
    pub fn new(params: Params, prefix: &Path) -> Result<Self, ParamError> {
        let path = params.get(&COMPONENT_PATH)?;
        let (mut unopened, mut bad_folders) = (Vec::new(), Vec::new());
        for folder in path.text.split(':').map(str::trim).filter(|folder| !folder.is_empty()) {
            match PluginFile::list(Path::new(folder)) {
                Ok(files) => unopened.extend(files),
                Err(error) => bad_folders.push(format!(
                    "cannot list the folder {folder}, named in {} ({}): {error}",
                    COMPONENT_PATH.name(),
                    path.source
                )),
            }
        }
        // An installation need not have any plugins.
        unopened.extend(PluginFile::list(&prefix.join("lib/ferry")).unwrap_or_default());
        let catalog = Self {
            params: params.into(),
            entries: RefCell::default(),
            unopened: unopened.into(),
            rejected: RefCell::default(),
            bad_folders,
        };
        Registration::all().for_each(|descriptor| catalog.add(Entry { descriptor, file: None }));
        if open_mpi::asks_for_ucx("pml", &catalog.value_of(&Declared::list("pml"))?) {
            open_mpi::FOR_UCX
                .iter()
                .for_each(|(name, text)| catalog.params.borrow_mut().push(name, text, Source::Default));
        }
        Ok(catalog)
    }

    /// The value of `param`.
    pub fn value(&self, param: &Param) -> Result<Value, ParamError> {
        self.params.borrow().get(param)
    }

    /// The value of a parameter whose name may be made at run time.
    pub fn value_of(&self, declared: &Declared) -> Result<Value, ParamError> {
        self.params.borrow().get_named(&declared.name, &declared.default, &declared.like)
    }

    /// The value of `<framework>_<name>_priority`.
    pub fn priority(&self, entry: &Entry) -> Result<Value, ParamError> {
        self.value_of(&Declared::priority(entry))
    }

    /// The value of `<framework>_base_verbose`.
    pub fn verbosity(&self, framework: &str) -> Result<Value, ParamError> {
        self.value_of(&Declared::verbosity(framework))
    }

    /// Opens every plugin, and returns every component.
    pub fn all(&self) -> Vec<Entry> {
        self.open_plugins(|_| true);
        self.entries.borrow().clone()
    }

    /// The plugins that were opened and found unusable.
    pub fn rejected(&self) -> Vec<Rejected> {
        self.rejected.borrow().clone()
    }

    /// Adds the one component of `framework` in a plugin, whatever the file is called.
    pub fn adopt(&self, framework: &str, path: &Path) -> Result<Entry, Error> {
        let descriptor = loader::load(path, framework, None)
            .map_err(|reason| format!("cannot use the plugin {}: {reason}", path.display()))?;
        let entry = Entry { descriptor, file: Some(path.into()) };
        self.add(entry.clone());
        Ok(entry)
    }

    /// The component that answers to `name`, or why there is none.
    pub fn find(&self, framework: &str, name: &str) -> Result<Entry, String> {
        let found = || self.entries_of(framework).into_iter().find(|entry| entry.answers_to(name));
        // A plugin may replace the built-in component that has this name or alias.
        let own_name = found().map_or(name, |entry| entry.name());
        self.open_plugins(|file| file.framework == framework && file.name == own_name);
        if found().is_none() {
            // It may be an alias, which a file name does not show.
            self.open_plugins(|file| file.framework == framework);
        }
        found().ok_or_else(|| self.why_missing(framework, name))
    }

    /// The names of the components of `framework` that its list admits.
    pub fn selected(&self, framework: &str) -> Result<Vec<&'static str>, Error> {
        Ok(self.select(framework)?.choices.iter().map(|choice| choice.entry.name()).collect())
    }

    /// The components of `framework` that its list admits.
    pub(crate) fn select(&self, framework: &str) -> Result<Selection, Error> {
        let list = self.value_of(&Declared::list(framework))?;
        let bad_list = |problem| list.error(framework, problem);
        let text = if self.is_open_mpis(framework, &list) { "" } else { &list.text };
        let filter = Filter::parse(text).map_err(bad_list)?;
        let admitted = |file: &PluginFile| {
            file.framework == framework
                && (file.name == ALWAYS_PRESENT || filter.admits(|name| name == file.name))
        };
        self.open_plugins(admitted);
        for name in filter.included().iter().filter(|name| *name != ALWAYS_PRESENT) {
            self.find(framework, name).map_err(bad_list)?;
        }
        let mut choices = Vec::new();
        for entry in self.entries_of(framework) {
            if entry.name() == ALWAYS_PRESENT || filter.admits(|name| entry.answers_to(name)) {
                let requested = filter.included().iter().any(|name| entry.answers_to(name));
                choices.push(Choice { priority: self.priority(&entry)?.number, requested, entry });
            }
        }
        choices.sort_by_key(|choice| (-choice.priority, choice.entry.name()));
        let skipped = self.rejected().into_iter().filter(|rejected| admitted(&rejected.plugin)).collect();
        Ok(Selection { choices, skipped })
    }

    /// The component of `framework` that has `name`.
    pub(crate) fn named(&self, framework: &str, name: &str) -> Result<Option<Choice>, ParamError> {
        self.open_plugins(|file| file.framework == framework && file.name == name);
        let entries = self.entries.borrow();
        let entry = entries.iter().find(|entry| entry.framework() == framework && entry.name() == name);
        let Some(entry) = entry else { return Ok(None) };
        Ok(Some(Choice { priority: self.priority(entry)?.number, requested: true, entry: entry.clone() }))
    }

    /// Whether the `list` for `framework` was written for Open MPI, and is ignored.
    pub(crate) fn is_open_mpis(&self, framework: &str, list: &Value) -> bool {
        if list.text.is_empty() {
            return false;
        }
        // Open MPI's other messaging layers use no transports, so sites turn those off.
        let is_bypassed = framework == "btl"
            && self.value_of(&Declared::list("pml")).is_ok_and(|pml| self.is_open_mpis("pml", &pml));
        let is_rejected = |name: &str| {
            self.rejected().iter().any(|it| it.plugin.framework == framework && it.plugin.name == name)
        };
        open_mpi::is_its_list(
            framework,
            list,
            |name| self.find(framework, name).is_ok() || is_rejected(name),
            is_bypassed,
        )
    }

    fn entries_of(&self, framework: &str) -> Vec<Entry> {
        self.entries.borrow().iter().filter(|entry| entry.framework() == framework).cloned().collect()
    }

    fn why_missing(&self, framework: &str, name: &str) -> String {
        let is_it = |it: &Rejected| it.plugin.framework == framework && it.plugin.name == name;
        if let Some(rejected) = self.rejected().into_iter().find(is_it) {
            return format!("cannot use {rejected}");
        }
        let mut known: Vec<&str> = self.entries_of(framework).iter().map(Entry::name).collect();
        known.sort_unstable();
        let folders: String = self.bad_folders.iter().map(|warning| format!("; {warning}")).collect();
        no_such_component(framework, name, known) + &folders
    }

    fn open_plugins(&self, wanted: impl Fn(&PluginFile) -> bool) {
        let files: Vec<PluginFile> = self.unopened.borrow_mut().extract_if(.., |file| wanted(file)).collect();
        for plugin in files {
            // The first usable plugin of a name wins.
            let shadows = |entry: &Entry| entry.name() == plugin.name && entry.file.is_some();
            if self.entries_of(&plugin.framework).iter().any(shadows) {
                continue;
            }
            match loader::load(&plugin.path, &plugin.framework, Some(&plugin.name)) {
                Ok(descriptor) => self.add(Entry { descriptor, file: Some(plugin.path) }),
                Err(reason) => self.rejected.borrow_mut().push(Rejected { plugin, reason }),
            }
        }
    }

    /// Adds a component, in place of any other of its name.
    fn add(&self, entry: Entry) {
        for alias in entry.aliases() {
            self.params.borrow_mut().rename(&format!("{}_{alias}_", entry.framework()), &(entry.key() + "_"));
        }
        let mut entries = self.entries.borrow_mut();
        entries.retain(|other| (other.framework(), other.name()) != (entry.framework(), entry.name()));
        entries.push(entry);
    }
}

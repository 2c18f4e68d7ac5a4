//! Every component and parameter that exists, and which components the user's lists select.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{Filter, ParamError, Params, Value, loader};
use crate::param::static_text;
use crate::{Descriptor, Error, Param, Registration};

const COMPONENT_PATH: Param = Param::text(
    c"mca_base_component_path",
    c"",
    c"Folders of plugins, separated by colons, to search before the installation's lib/ferry",
);
const INTEGER: Param = Param::integer(c"", c"", c"").within(i32::MIN as i64, i32::MAX as i64);
const TEXT: Param = Param::text(c"", c"", c"");

/// The component of each framework that serves a process's traffic with itself. No list removes it.
const ALWAYS_PRESENT: &str = "self";

/// The built-in components and the plugins on disk. A plugin is opened only if a list admits it.
pub struct Catalog {
    params: RefCell<Params>,
    entries: RefCell<Vec<Entry>>,
    unopened: RefCell<Vec<PluginFile>>,
    rejected: RefCell<Vec<Rejected>>,
}

/// A component that can be opened.
#[derive(Clone)]
pub struct Entry {
    pub(super) descriptor: &'static Descriptor,
    /// The plugin that holds it, unless it is built in.
    pub file: Option<PathBuf>,
}

/// A plugin that cannot be used.
#[derive(Clone, Debug)]
pub struct Rejected {
    plugin: PluginFile,
    reason: String,
}

/// A selected component.
pub(super) struct Choice {
    pub entry: Entry,
    pub priority: i64,
    /// Whether the user asked for it by name.
    pub requested: bool,
}

#[derive(Clone, Debug)]
struct PluginFile {
    framework: String,
    name: String,
    path: PathBuf,
}

impl Catalog {
    /// Lists the components linked into this program, and the plugins of the installation at `prefix`.
    pub fn new(params: Params, prefix: &Path) -> Result<Self, ParamError> {
        let path = params.get(&COMPONENT_PATH)?;
        let mut unopened = Vec::new();
        for folder in path.text.split(':').filter(|folder| !folder.is_empty()) {
            unopened.extend(list_plugins(Path::new(folder)));
        }
        unopened.extend(list_plugins(&prefix.join("lib/ferry")));
        let catalog = Self {
            params: params.into(),
            entries: RefCell::default(),
            unopened: unopened.into(),
            rejected: RefCell::default(),
        };
        for registration in inventory::iter::<Registration> {
            catalog.add(Entry { descriptor: registration.0, file: None });
        }
        Ok(catalog)
    }

    /// The value of `param`.
    pub fn value(&self, param: &Param) -> Result<Value, ParamError> {
        self.params.borrow().get(param)
    }

    /// The value of `<framework>_<name>_priority`.
    pub fn priority(&self, entry: &Entry) -> Result<Value, ParamError> {
        let name = format!("{}_priority", entry.key());
        self.params.borrow().get_named(&name, &entry.descriptor.priority.to_string(), &INTEGER)
    }

    /// The value of `<framework>_base_verbose`.
    pub fn verbosity(&self, framework: &str) -> Result<Value, ParamError> {
        self.params.borrow().get_named(&format!("{framework}_base_verbose"), "0", &INTEGER)
    }

    /// The value of `<framework>`: its include or exclude list.
    pub fn list(&self, framework: &str) -> Result<Value, ParamError> {
        self.params.borrow().get_named(framework, "", &TEXT)
    }

    /// Opens every plugin, and returns every component.
    pub fn all(&self) -> Vec<Entry> {
        self.open_plugins(|_| true);
        self.entries.borrow().clone()
    }

    /// The plugins of `framework` that were opened and found unusable.
    pub fn rejected(&self, framework: &str) -> Vec<Rejected> {
        self.rejected
            .borrow()
            .iter()
            .filter(|rejected| rejected.plugin.framework == framework)
            .cloned()
            .collect()
    }

    /// The components of `framework` that its list admits, best first.
    pub(super) fn select(&self, framework: &str) -> Result<Vec<Choice>, Error> {
        let list = self.list(framework)?;
        let bad_list = |problem: String| ParamError::Value {
            name: framework.into(),
            text: list.text.clone(),
            origin: list.source.clone(),
            problem,
        };
        let filter = Filter::parse(&list.text).map_err(bad_list)?;
        self.open_plugins(|file| {
            file.framework == framework
                && (file.name == ALWAYS_PRESENT || filter.admits(|name| name == file.name))
        });
        for name in filter.included() {
            self.require(framework, name).map_err(bad_list)?;
        }
        let mut choices = Vec::new();
        for entry in self.entries.borrow().iter().filter(|entry| entry.framework() == framework) {
            if entry.name() == ALWAYS_PRESENT || filter.admits(|name| entry.answers_to(name)) {
                let requested = filter.included().iter().any(|name| entry.answers_to(name));
                choices.push(Choice {
                    priority: self.priority(entry)?.number,
                    requested,
                    entry: entry.clone(),
                });
            }
        }
        choices.sort_by_key(|choice| (-choice.priority, choice.entry.name()));
        Ok(choices)
    }

    /// A warning for each setting whose name is not a component's, a framework's or one of `others`.
    pub fn unknown_settings(&self, others: &[Param]) -> Vec<String> {
        let is_unknown = |known: &[String], name: &String| !known.contains(name);
        let known = self.known_names(others);
        if !self.params.borrow().own_settings().any(|setting| is_unknown(&known, &setting.name)) {
            return Vec::new();
        }
        // The name may belong to a plugin that no list admitted.
        self.open_plugins(|_| true);
        let known = self.known_names(others);
        let params = self.params.borrow();
        let unknown = params.own_settings().filter(|setting| is_unknown(&known, &setting.name));
        unknown
            .map(|setting| {
                let nearest =
                    known.iter().min_by_key(|name| strsim::damerau_levenshtein(name, &setting.name));
                let nearest = nearest.map_or("", String::as_str);
                format!("unknown parameter {} ({}); the nearest is {nearest}", setting.name, setting.source)
            })
            .collect()
    }

    fn known_names(&self, others: &[Param]) -> Vec<String> {
        let mut names: Vec<String> =
            others.iter().chain([&COMPONENT_PATH]).map(|p| p.name().into()).collect();
        for entry in self.entries.borrow().iter() {
            let framework = entry.framework();
            names.extend([
                framework.into(),
                format!("{framework}_base_verbose"),
                format!("{}_priority", entry.key()),
            ]);
            names.extend(entry.params().iter().map(|param| param.name().into()));
        }
        names
    }

    /// Says why no component answers to `name`, if none does.
    fn require(&self, framework: &str, name: &str) -> Result<(), String> {
        let exists =
            || self.entries.borrow().iter().any(|e| e.framework() == framework && e.answers_to(name));
        if !exists() {
            // It may be an alias, which a file name does not show.
            self.open_plugins(|file| file.framework == framework);
        }
        if exists() {
            return Ok(());
        }
        if let Some(rejected) = self.rejected(framework).iter().find(|rejected| rejected.plugin.name == name)
        {
            return Err(format!("cannot use {rejected}"));
        }
        let entries = self.entries.borrow();
        let mut known: Vec<&str> =
            entries.iter().filter(|e| e.framework() == framework).map(Entry::name).collect();
        known.sort_unstable();
        Err(format!(
            "there is no {framework} component named {name}; the known ones are {}",
            known.join(", ")
        ))
    }

    fn open_plugins(&self, wanted: impl Fn(&PluginFile) -> bool) {
        let files: Vec<PluginFile> = self.unopened.borrow_mut().extract_if(.., |file| wanted(file)).collect();
        for plugin in files {
            let same = |entry: &Entry| entry.framework() == plugin.framework && entry.name() == plugin.name;
            // The first plugin of a name wins, and replaces a built-in component of that name.
            if self.entries.borrow().iter().any(|entry| same(entry) && entry.file.is_some()) {
                continue;
            }
            match loader::load(&plugin.path, &plugin.framework, &plugin.name) {
                Ok(descriptor) => {
                    self.entries.borrow_mut().retain(|entry| !same(entry));
                    self.add(Entry { descriptor, file: Some(plugin.path) });
                }
                Err(reason) => self.rejected.borrow_mut().push(Rejected { plugin, reason }),
            }
        }
    }

    fn add(&self, entry: Entry) {
        for alias in entry.aliases() {
            self.params.borrow_mut().rename(&format!("{}_{alias}_", entry.framework()), &(entry.key() + "_"));
        }
        self.entries.borrow_mut().push(entry);
    }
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
        unsafe { static_text(self.descriptor.aliases) }.split(',').filter(|alias| !alias.is_empty())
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

    fn answers_to(&self, name: &str) -> bool {
        self.name() == name || self.aliases().any(|alias| alias == name)
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the plugin {}: {}", self.plugin.path.display(), self.reason)
    }
}

/// The files in `folder` that are named `mca_<framework>_<name>.so`. A missing folder has none.
fn list_plugins(folder: &Path) -> Vec<PluginFile> {
    let files = folder.read_dir().into_iter().flatten().flatten().filter_map(|file| {
        let file_name = file.file_name();
        let (framework, name) =
            file_name.to_str()?.strip_prefix("mca_")?.strip_suffix(".so")?.split_once('_')?;
        Some(PluginFile { framework: framework.into(), name: name.into(), path: file.path() })
    });
    files.collect()
}

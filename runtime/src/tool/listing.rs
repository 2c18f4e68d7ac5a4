//! The control variables, categories and enumerations, which depend on the components there are.

use ferry_mca::{Catalog, Declared, Domain, Params};

use super::{EVENTS, EventData, PERFORMANCE, Verbosity};
use crate::datatype::Datatype;
use crate::environment;
use crate::error::{Result, abi_enum, bail};
use crate::handle::Handle;
use crate::params::general_params;

/// The least room that a text variable has, with its terminator.
const TEXT_ROOM: usize = 4096;

/// Everything that has an index, but for what is the same in every installation.
pub struct Listing {
    /// Every parameter.
    pub controls: Vec<ControlInfo>,
    /// One for each framework, which holds one for each of its components.
    pub categories: Vec<Category>,
    enumerations: Vec<Enumeration>,
    pub(super) catalog: Catalog,
}

/// A control variable.
#[allow(missing_docs)]
pub struct ControlInfo {
    pub declared: Declared,
    pub verbosity: Verbosity,
    pub datatype: Handle<Datatype>,
    pub count: usize,
    /// The handle of its enumeration, or 0.
    pub enumeration: usize,
    pub scope: Scope,
}

abi_enum! {
    /// Who may set a control variable.
    Scope {
        /// Nobody: it has been read.
        ReadOnly = T_SCOPE_READONLY,
        /// Every process, to the same value, before MPI starts.
        AllEqual = T_SCOPE_ALL_EQ,
    }
}

/// A category, with the indices of what it holds.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Category {
    pub name: String,
    pub description: String,
    pub controls: Vec<i32>,
    pub counters: Vec<i32>,
    pub events: Vec<i32>,
    pub categories: Vec<i32>,
}

/// Names for the numbers from 0 on.
#[allow(missing_docs)]
pub struct Enumeration {
    pub name: String,
    pub items: Vec<&'static str>,
}

impl Listing {
    /// The handle of the enumeration that names the elements of every event.
    pub const EVENT_ELEMENTS: usize = 1;
    const FLAG: usize = 2;

    /// Opens every plugin, to learn its parameters.
    pub(super) fn new(writable: bool) -> Result<Self, ferry_core::Error> {
        let prefix = environment::prefix();
        let catalog = Catalog::new(Params::load(&prefix)?, &prefix)?;
        let mut entries = catalog.all();
        entries.sort_by_key(|entry| (entry.framework(), entry.name()));
        let enumerations = vec![
            Enumeration { name: "message".into(), items: EventData::ELEMENTS.map(|(name, ..)| name).into() },
            Enumeration { name: "flag".into(), items: vec!["false", "true"] },
        ];
        let mut listing = Self { controls: Vec::new(), categories: Vec::new(), enumerations, catalog };
        let scope = if writable { Scope::AllEqual } else { Scope::ReadOnly };
        for declared in Declared::general(&general_params()) {
            let is_launchers = ferry_boot::PARAMS.iter().any(|param| param.name() == declared.name);
            let section = listing.section(declared.name.split('_').next().unwrap_or_default());
            listing.add(
                section,
                declared,
                Verbosity::UserBasic,
                if is_launchers { Scope::ReadOnly } else { scope },
            );
        }
        for members in entries.chunk_by(|one, next| one.framework() == next.framework()) {
            let section = listing.section(members[0].framework());
            for declared in Declared::of_framework(members[0].framework()) {
                listing.add(section, declared, Verbosity::UserBasic, scope);
            }
            for entry in members {
                let own = listing.categories.len();
                let name = format!("{}_{}", entry.framework(), entry.name());
                listing.categories.push(Category {
                    name,
                    description: entry.about().into(),
                    ..Category::default()
                });
                listing.categories[section].categories.push(own as i32);
                // A parameter that components share is listed under the one that it is named after.
                let is_anothers = |name: &str| {
                    let mut others = members.iter().filter(|other| other.name() != entry.name());
                    others.any(|other| {
                        name.starts_with(&format!("{}_{}_", other.framework(), other.name()))
                            && other.params().iter().any(|param| param.name() == name)
                    })
                };
                for declared in Declared::of_component(entry).into_iter().filter(|it| !is_anothers(&it.name))
                {
                    listing.add(own, declared, Verbosity::TunerBasic, scope);
                }
            }
        }
        let messaging = listing.section("pml");
        listing.categories[messaging].counters.extend(0..PERFORMANCE.len() as i32);
        listing.categories[messaging].events.extend(0..EVENTS.len() as i32);
        Ok(listing)
    }

    /// The enumeration that has this handle.
    pub fn enumeration(&self, handle: usize) -> Result<&Enumeration> {
        match self.enumerations.get(handle.wrapping_sub(1)) {
            Some(enumeration) => Ok(enumeration),
            None => bail!(ToolInvalidHandle, "{handle:#x} is not an enumeration"),
        }
    }

    /// The index of the top category of this name, which is made if it is new.
    fn section(&mut self, name: &str) -> usize {
        self.categories.iter().position(|category| category.name == name).unwrap_or_else(|| {
            let description = format!("All that is named {name} or {name}_*");
            self.categories.push(Category { name: name.into(), description, ..Category::default() });
            self.categories.len() - 1
        })
    }

    fn add(&mut self, category: usize, declared: Declared, verbosity: Verbosity, scope: Scope) {
        let fits_int = |bound: &i64| i32::try_from(*bound).is_ok();
        let (datatype, count, enumeration) = match declared.domain() {
            Domain::Flag => (Datatype::INT, 1, Self::FLAG),
            Domain::Integer(range) if fits_int(range.start()) && fits_int(range.end()) => {
                (Datatype::INT, 1, 0)
            }
            Domain::Integer(_) => (Datatype::COUNT, 1, 0),
            Domain::Size => (Datatype::UNSIGNED_LONG_LONG, 1, 0),
            Domain::Choice(items) => {
                self.enumerations.push(Enumeration { name: declared.name.clone(), items });
                (Datatype::INT, 1, self.enumerations.len())
            }
            Domain::Text => {
                let len = self.catalog.value_of(&declared).map_or(0, |value| value.text.len());
                (Datatype::CHAR, TEXT_ROOM.max(len + 1), 0)
            }
        };
        self.categories[category].controls.push(self.controls.len() as i32);
        self.controls.push(ControlInfo { declared, verbosity, datatype, count, enumeration, scope });
    }
}

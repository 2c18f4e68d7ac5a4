//! The library's side of the component architecture: parameters, finding components, choosing
//! among them, and serving them. A module for each framework calls through its table.
//!
//! It is for Ferry's own crates, and may change in any release.

pub mod accelerator;
pub mod attr;
mod btl;
mod catalog;
pub mod coll;
pub mod convertor;
mod directory;
mod entry;
mod forever;
#[cfg(test)]
mod fuzz;
pub mod io;
pub mod job;
mod listing;
mod loader;
mod modex;
mod node_map;
mod open_mpi;
pub mod osc;
mod param_file;
mod params;
mod plugin_file;
pub mod pml;
mod remote;
mod selection;
mod services;
mod shared_object;
pub mod text_file;

use std::sync::Arc;

pub use btl::{Standalone, cache};
pub use catalog::Catalog;
pub use directory::Directory;
pub use entry::Entry;
pub use listing::{Declared, Domain};
pub use node_map::NodeMap;
pub use params::{ParamError, Params, Source, Value};
pub use plugin_file::{PluginFile, Rejected};
pub use remote::Connection;
pub use selection::Filter;
pub use services::Opened;

use crate::job::Job;
use ferry_core::{Error, Framework};

/// One process's components and what they are given.
pub struct Mca {
    /// The components and parameters that exist.
    pub catalog: Catalog,
    /// The processes that exist.
    pub directory: Arc<Directory>,
}

impl Mca {
    /// Prepares to open components for `job`.
    pub fn new(catalog: Catalog, job: Arc<dyn Job>) -> Result<Self, Error> {
        Ok(Self { catalog, directory: Arc::new(Directory::new(job)?) })
    }

    /// Opens every selected component of a framework that will open, best first.
    pub fn open_all<F: Framework>(&self) -> Result<Vec<Opened<F>>, Error> {
        self.open_selected()?.collect()
    }

    /// Opens the best selected component of a framework that will open.
    pub fn open_best<F: Framework>(&self) -> Result<Opened<F>, Error> {
        let best = self.open_selected::<F>()?.next().unwrap_or_else(|| {
            let name = F::NAME.to_string_lossy();
            Err(format!("no {name} component is selected and usable; see `ferry-info --param {name} all`")
                .into())
        })?;
        best.log(1, || format!("chosen: priority {} is the highest", best.priority()));
        Ok(best)
    }

    /// Opens the component of a framework that has this name, if there is one, whatever its list says.
    pub fn open_named<F: Framework>(&self, name: &str) -> Result<Option<Opened<F>>, Error> {
        self.catalog.named(F::NAME.to_str()?, name)?.map_or(Ok(None), |choice| Opened::open(self, &choice))
    }

    fn open_selected<F: Framework>(&self) -> Result<impl Iterator<Item = Result<Opened<F>, Error>>, Error> {
        let framework = F::NAME.to_str()?;
        let selection = self.catalog.select(framework)?;
        for rejected in selection.skipped {
            self.directory.job().warn(&format!("skipping {rejected}"));
        }
        Ok(selection.choices.into_iter().filter_map(|choice| Opened::open(self, &choice).transpose()))
    }
}

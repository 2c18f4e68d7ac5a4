//! Plugins on disk, known only by their file names.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// A file named `mca_<framework>_<name>.so`, or the same after the `lib` that Cargo adds.
#[derive(Clone, Debug)]
pub struct PluginFile {
    /// The framework in its name.
    pub framework: String,
    /// The component in its name.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
}

/// A plugin that cannot be used.
#[derive(Clone, Debug)]
pub struct Rejected {
    /// The file.
    pub plugin: PluginFile,
    /// Why not.
    pub reason: String,
}

impl PluginFile {
    /// The plugins in `folder`, in the order of their file names.
    pub(crate) fn list(folder: &Path) -> io::Result<Vec<Self>> {
        let mut files: Vec<Self> =
            folder.read_dir()?.flatten().filter_map(|file| Self::at(file.path())).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    fn at(path: PathBuf) -> Option<Self> {
        let stem = path.file_name()?.to_str()?.strip_suffix(".so")?;
        let (framework, name) =
            stem.strip_prefix("lib").unwrap_or(stem).strip_prefix("mca_")?.split_once('_')?;
        Some(Self { framework: framework.into(), name: name.into(), path })
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the plugin {}: {}", self.plugin.path.display(), self.reason)
    }
}

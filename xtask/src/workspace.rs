//! The checkout, as Cargo sees it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::Checked;

/// The checkout and its packages.
pub struct Workspace {
    /// The top of the checkout.
    pub root: PathBuf,
    /// Cargo's output folder.
    pub target: PathBuf,
    packages: Vec<Value>,
}

/// A package that can be built as a plugin, as its `[package.metadata.ferry]` describes it.
pub struct Plugin<'a> {
    /// The package's name.
    pub package: &'a str,
    /// The name of its library target.
    pub library: &'a str,
    /// Each `<framework>_<name>` that it provides.
    pub components: Vec<&'a str>,
    /// Whether it is a plugin in every installation, and not only in a dynamic one.
    pub always: bool,
}

impl Workspace {
    /// Asks Cargo about the checkout that this program was built from.
    pub fn load() -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent folder")?;
        let json = cargo(root, "metadata").args(["--no-deps", "--format-version", "1"]).read()?;
        let mut metadata: Value = serde_json::from_str(&json)?;
        Ok(Self {
            root: root.to_owned(),
            target: serde_json::from_value(metadata["target_directory"].take())?,
            packages: serde_json::from_value(metadata["packages"].take())?,
        })
    }

    /// The command `cargo VERB`, at the top of the checkout.
    pub fn cargo(&self, verb: &str) -> Command {
        cargo(&self.root, verb)
    }

    /// Whether the workspace has a package of this name.
    pub fn has(&self, package: &str) -> bool {
        self.packages.iter().any(|candidate| candidate["name"] == package)
    }

    /// The packages that provide components.
    pub fn plugins(&self) -> impl Iterator<Item = Plugin<'_>> {
        self.packages.iter().filter_map(|package| {
            let ferry = &package["metadata"]["ferry"];
            Some(Plugin {
                package: package["name"].as_str()?,
                library: package["targets"][0]["name"].as_str()?,
                components: ferry["components"].as_array()?.iter().filter_map(Value::as_str).collect(),
                always: ferry["always-plugin"] == true,
            })
        })
    }
}

fn cargo(root: &Path, verb: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root).arg(verb);
    // `cargo run` describes xtask in these. Build scripts that watch them would rerun on every switch
    // between `cargo xtask` and plain `cargo`.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

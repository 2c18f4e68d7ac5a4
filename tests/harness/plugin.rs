//! Plugins, built against the installation as their authors would build them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Run, TempDir, prefix, root, scratch, target};

/// A plugin, alone in a folder that is removed when this is dropped.
pub struct Plugin {
    folder: TempDir,
    file: PathBuf,
}

impl Plugin {
    /// Compiles a C file, named from the top of the checkout, as `mca_<key>.so`.
    #[track_caller]
    pub fn from_c(source: &str, key: &str, flags: &[&str]) -> Self {
        let plugin = Self::named(key);
        let compiler = Run::new("cc").args(["-shared", "-fPIC", "-Wall", "-Werror"]).args(flags);
        let compiler = compiler.arg("-I").arg(prefix().join("include")).arg(root().join(source));
        compiler.arg("-o").arg(&plugin.file).passes();
        plugin
    }

    /// Builds a crate, named from the top of the checkout, whose library is called `mca_<key>`.
    /// A copy of it is built, whose `ferry-core` is the installation's.
    #[track_caller]
    pub fn from_rust(folder: &str, key: &str) -> Self {
        // All share one output folder, so that `ferry-core` is compiled once.
        let builds = target().join("test-plugins");
        let copy = builds.join(key);
        fs::create_dir_all(&builds).unwrap();
        let lock = File::create(builds.join(".lock")).unwrap();
        lock.lock().unwrap();
        copy_changes(&root().join(folder), &copy);
        // These versions have been fetched already.
        fs::copy(root().join("Cargo.lock"), copy.join("Cargo.lock")).unwrap();
        let cargo = Run::new(env!("CARGO")).args(["build", "--offline", "--target-dir"]).arg(&builds);
        let cargo = cargo.current_dir(&copy).env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo.timeout(Duration::from_secs(600)).passes();
        Self::from_bytes(key, &fs::read(builds.join(format!("debug/libmca_{key}.so"))).unwrap())
    }

    /// A file named `mca_<key>.so` with any content.
    pub fn from_bytes(key: &str, content: &[u8]) -> Self {
        let plugin = Self::named(key);
        fs::write(&plugin.file, content).unwrap();
        plugin
    }

    /// The plugin's file.
    pub fn file(&self) -> &str {
        self.file.to_str().unwrap()
    }

    /// Its folder, for `mca_base_component_path`.
    pub fn folder(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }

    fn named(key: &str) -> Self {
        let folder = scratch();
        Self { file: folder.path().join(format!("mca_{key}.so")), folder }
    }
}

/// Leaves alone the files that are the same, so that Cargo does not rebuild them.
fn copy_changes(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        let names = fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name());
        names
            .filter(|name| name != "target")
            .for_each(|name| copy_changes(&from.join(&name), &to.join(&name)));
        return;
    }
    let installed = format!("ferry-core = {{ path = {:?} }}", prefix().join("share/ferry/core"));
    let text = fs::read_to_string(from).unwrap();
    let lines = text.lines().map(|line| if line.starts_with("ferry-core =") { &installed } else { line });
    let text = lines.collect::<Vec<_>>().join("\n");
    if !fs::read_to_string(to).is_ok_and(|present| present == text) {
        fs::write(to, text).unwrap();
    }
}

//! `cargo xtask install`, and the installations that the other tasks keep under `target/`.

mod fortran;
mod layers;
mod manuals;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use ferry_table::Table;

use crate::process::Checked;
use crate::workspace::Workspace;

/// The packages of the programs in `bin/`, each with its programs.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("ferry-mpirun", &["mpirun"]),
    ("ferry-info", &["ferry-info"]),
    ("ferry-btl-check", &["ferry-btl-check"]),
    ("ferry-wrappers", &["mpicc", "mpicxx", "mpifort"]),
];

/// Second names in `bin/`, each with the program that it stands for.
const ALIASES: &[(&str, &str)] =
    &[("mpiexec", "mpirun"), ("mpic++", "mpicxx"), ("mpif77", "mpifort"), ("mpif90", "mpifort")];

/// The names under which pkg-config finds the C library.
const PKG_CONFIG_NAMES: &[&str] = &["ferry", "mpi", "mpi-c", "mpi-cxx"];

/// The arguments of `cargo xtask install`.
#[derive(Args)]
pub struct Install {
    /// The folder to install in
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Make every transport, PML, convertor and attribute component a .so file
    #[arg(long)]
    dynamic: bool,
    /// The Cargo profile to build with
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
}

/// A Cargo profile.
#[derive(Clone, Copy, ValueEnum)]
pub enum Profile {
    /// Quick to build, with debug assertions
    Dev,
    /// Optimised
    Release,
}

/// A way to build Ferry.
#[derive(Clone, Copy)]
pub struct Build {
    /// The Cargo profile.
    pub profile: Profile,
    /// Whether the components that are usually built in are plugins.
    pub dynamic: bool,
}

/// The folder of an installation, being filled.
struct Prefix<'a>(&'a Path);

impl Install {
    /// Carries out the task.
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        Build { profile: self.profile, dynamic: self.dynamic }.install(workspace, &self.prefix)?;
        eprintln!("Installed Ferry in {}", self.prefix.display());
        Ok(())
    }
}

impl Profile {
    fn name(self) -> &'static str {
        match self {
            Self::Dev => "dev",
            Self::Release => "release",
        }
    }

    fn output(self, workspace: &Workspace) -> PathBuf {
        workspace.target.join(match self {
            Self::Dev => "debug",
            Self::Release => "release",
        })
    }
}

impl Build {
    /// Brings this build's installation under `target/install/` up to date, and returns its folder.
    pub fn stage(self, workspace: &Workspace) -> Result<PathBuf> {
        let suffix = if self.dynamic { "-dynamic" } else { "" };
        let prefix = workspace.target.join("install").join(format!("{}{suffix}", self.profile.name()));
        self.install(workspace, &prefix)?;
        Ok(prefix)
    }

    /// Builds Ferry and installs it in `prefix`.
    pub fn install(self, workspace: &Workspace, prefix: &Path) -> Result<()> {
        // First, so that a folder that cannot be made is reported before a long build.
        fs::create_dir_all(prefix).with_context(|| format!("cannot make the folder {}", prefix.display()))?;
        let prefix = Prefix(prefix);
        self.install_library_and_programs(workspace, &prefix)?;
        self.install_plugins(workspace, &prefix)?;
        install_anchor(workspace, &prefix)?;
        install_text(workspace, &prefix)?;
        manuals::install(&prefix)?;
        fortran::install(&self.profile.output(workspace), &prefix)?;
        install_plugin_kit(workspace, &prefix)
    }

    fn install_library_and_programs(self, workspace: &Workspace, prefix: &Prefix) -> Result<()> {
        // One Cargo run, so that these packages share one build of each dependency.
        let mut cargo = workspace.cargo("build");
        cargo.args(["--profile", self.profile.name(), "--package", "ferry-c"]);
        for (package, _) in PROGRAMS {
            cargo.args(["--package", package]);
        }
        cargo.args(
            fortran::PACKAGES.iter().chain(layers::PACKAGES).flat_map(|package| ["--package", package]),
        );
        if self.dynamic {
            cargo.arg("--no-default-features");
        }
        cargo.check()?;

        let output = self.profile.output(workspace);
        for program in PROGRAMS.iter().flat_map(|(_, programs)| *programs) {
            prefix.copy(&format!("bin/{program}"), &output.join(program))?;
        }
        layers::install(&output, prefix)?;
        layers::install_auditor(workspace, prefix)?;
        for (alias, program) in ALIASES {
            prefix.link(&format!("bin/{alias}"), program)?;
        }
        prefix.copy("lib/libmpi_abi.so.1", &output.join("libmpi_abi.so"))?;
        prefix.link("lib/libmpi_abi.so", "libmpi_abi.so.1")
    }

    fn install_plugins(self, workspace: &Workspace, prefix: &Prefix) -> Result<()> {
        for plugin in workspace.plugins() {
            let mut files = plugin.components.iter().map(|component| format!("lib/ferry/mca_{component}.so"));
            if !(plugin.always || self.dynamic) {
                // An earlier dynamic installation in this folder may have left them.
                files.try_for_each(|file| prefix.remove(&file))?;
                continue;
            }
            let (profile, output) = match self.profile {
                Profile::Release if plugin.wants_lto => ("lto", workspace.target.join("lto")),
                profile => (profile.name(), profile.output(workspace)),
            };
            let mut cargo = workspace.cargo("rustc");
            cargo.args(["--profile", profile, "--package", plugin.package]);
            cargo.args(["--lib", "--crate-type", "cdylib"]).check()?;
            let built = output.join(format!("lib{}.so", plugin.library));
            files.try_for_each(|file| prefix.copy(&file, &built))?;
        }
        Ok(())
    }
}

/// Installs the empty library by which a process notices that it has loaded another, such as a GPU's driver.
fn install_anchor(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let (built, mut compiler) = (workspace.target.join("anchor.so"), Command::new("cc"));
    compiler
        .args(["-shared", "-nostdlib", "-Wl,-z,noexecstack", "-xc", "/dev/null", "-o"])
        .arg(&built)
        .check()?;
    prefix.copy("lib/ferry/anchor.so", &built)
}

fn install_text(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    install_headers(&Table::load(), "include", prefix)?;
    prefix.mirror("include/ferry", &workspace.root.join("core/include/ferry"))?;
    let pkg_config = include_str!("../../etc/ferry.pc.in").replace("@VERSION@", env!("CARGO_PKG_VERSION"));
    for name in PKG_CONFIG_NAMES {
        prefix.write(&format!("lib/pkgconfig/{name}.pc"), pkg_config.as_bytes(), 0o644)?;
    }
    // The site's own settings outlive a reinstallation.
    let settings = "etc/mca-params.conf";
    if !prefix.0.join(settings).exists() {
        prefix.copy(settings, &workspace.root.join(settings))?;
    }
    Ok(())
}

/// Installs the headers of the table's ABI, and the source of its Fortran modules.
fn install_headers(table: &Table, folder: &str, prefix: &Prefix) -> Result<()> {
    prefix.write(&format!("{folder}/mpi.h"), ferry_table::c::header(table).as_bytes(), 0o644)?;
    prefix.write(&format!("{folder}/mpi-ext.h"), ferry_table::c::extensions_header().as_bytes(), 0o644)?;
    fortran::install_sources(table, 4, folder, prefix)
}

/// Installs the source of `ferry-core`, of `ferry-sys` below it and of the example plugins, laid out as in
/// the checkout.
fn install_plugin_kit(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    for name in ["core", "sys"] {
        let manifest = workspace.standalone_manifest(&format!("ferry-{name}"))?;
        prefix.write(&format!("share/ferry/{name}/Cargo.toml"), manifest.as_bytes(), 0o644)?;
    }
    for folder in ["core/src", "sys/src", "examples/plugins"] {
        prefix.mirror(&format!("share/ferry/{folder}"), &workspace.root.join(folder))?;
    }
    Ok(())
}

impl Prefix<'_> {
    /// Makes `name` a copy of `source`, or removes it if there is none. What Cargo has made is left alone.
    fn mirror(&self, name: &str, source: &Path) -> Result<()> {
        if source.is_file() {
            return self.copy(name, source);
        } else if !source.exists() {
            return self.remove(name);
        }
        let context = || format!("cannot read {}", source.display());
        let present = fs::read_dir(self.0.join(name)).into_iter().flatten();
        let entries = fs::read_dir(source).with_context(context)?.chain(present);
        let files: BTreeSet<_> =
            entries.map(|entry| entry.map(|it| it.file_name())).collect::<Result<_, _>>()?;
        let mut files = files.iter().filter(|&file| file != "target" && file != "Cargo.lock");
        files.try_for_each(|file| self.mirror(&format!("{name}/{}", file.display()), &source.join(file)))
    }

    fn copy(&self, name: &str, source: &Path) -> Result<()> {
        let context = || format!("cannot read {}", source.display());
        let mode = fs::metadata(source).with_context(context)?.permissions().mode();
        self.write(name, &fs::read(source).with_context(context)?, mode)
    }

    fn write(&self, name: &str, content: &[u8], mode: u32) -> Result<()> {
        if fs::read(self.0.join(name)).is_ok_and(|present| present == content) {
            return Ok(());
        }
        self.replace(name, |draft| {
            fs::write(draft, content)?;
            fs::set_permissions(draft, fs::Permissions::from_mode(mode))
        })
    }

    fn link(&self, name: &str, target: &str) -> Result<()> {
        self.replace(name, |draft| symlink(target, draft))
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.0.join(name);
        if path.exists() {
            let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// Renames a finished file into place, so that running jobs keep the old one.
    fn replace(&self, name: &str, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let path = self.0.join(name);
        let draft = path.with_added_extension(std::process::id().to_string());
        fs::create_dir_all(path.parent().unwrap_or(self.0))
            .and_then(|()| make(&draft))
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

#[test]
fn a_mirror_drops_what_its_source_no_longer_has() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = Prefix(folder.path());
    for name in ["source/new", "copy/old", "copy/gone/old", "copy/target/built"] {
        prefix.write(name, b"", 0o644).unwrap();
    }
    prefix.mirror("copy", &folder.path().join("source")).unwrap();
    let present =
        ["new", "old", "gone", "target/built"].map(|name| folder.path().join("copy").join(name).exists());
    assert_eq!(present, [true, false, false, true]);
}

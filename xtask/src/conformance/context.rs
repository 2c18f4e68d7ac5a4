//! What every suite needs: the installation, a folder, and ways to fetch.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result};

use super::Options;
use crate::process::Checked;
use crate::workspace::Workspace;

/// The surroundings of one suite.
pub struct Context<'a> {
    /// The top of the checkout.
    pub root: &'a Path,
    /// The installation under test.
    pub prefix: &'a Path,
    /// The suite's own folder, which is kept between runs.
    pub folder: PathBuf,
    /// The parts that the user named.
    pub parts: &'a [String],
    /// What else the user asked for.
    pub options: &'a Options,
}

impl<'a> Context<'a> {
    /// Makes the folder of `suite`.
    pub fn new(
        workspace: &'a Workspace,
        prefix: &'a Path,
        suite: &str,
        options: &'a Options,
    ) -> Result<Self> {
        let folder = workspace.target.join("conformance").join(suite);
        fs::create_dir_all(&folder)?;
        Ok(Self { root: &workspace.root, prefix, folder, parts: &options.parts, options })
    }

    /// Those of `all` that the user asked for.
    pub fn parts<'p>(&self, all: &[&'p str]) -> Result<Vec<&'p str>> {
        if self.parts.is_empty() {
            return Ok(all.to_vec());
        }
        let find = |part: &String| {
            let found = all.iter().find(|known| *known == part).copied();
            found.with_context(|| format!("there is no part {part}; the parts are {}", all.join(", ")))
        };
        self.parts.iter().map(find).collect()
    }

    /// A command that runs in the suite's folder.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        // Cargo points this at its own output, where it would win over a program's rpath.
        command.current_dir(&self.folder).env_remove("LD_LIBRARY_PATH");
        command
    }

    /// One of the installation's programs, such as `mpicc`.
    pub fn tool(&self, name: &str) -> Command {
        self.command(self.prefix.join("bin").join(name))
    }

    /// `mpirun`, over one transport and with a time-out, ready for the program and its arguments.
    pub fn mpirun(&self, ranks: usize, transport: &str, seconds: u32) -> Command {
        let mut mpirun = self.tool("mpirun");
        mpirun.args(["-n", &ranks.to_string(), "--timeout", &seconds.to_string(), "--mca", "btl", transport]);
        if ["tcp", "quic"].contains(&transport) {
            mpirun.args(["--mca", &format!("btl_{transport}_if_include"), "lo"]);
        }
        mpirun
    }

    /// The unpacked upstream source of a Debian package, fetched on first use. This needs no root.
    pub fn debian_source(&self, package: &str) -> Result<PathBuf> {
        let source = self.folder.join(package);
        if source.exists() {
            return Ok(source);
        }
        let download = self.folder.join("download");
        if download.exists() {
            fs::remove_dir_all(&download)?;
        }
        for part in ["sources", "lists/partial", "cache", "unpacked"] {
            fs::create_dir_all(download.join(part))?;
        }
        copy_apt_sources(&download.join("sources"))?;
        let apt = || {
            let mut apt = self.command("apt-get");
            apt.current_dir(&download).args(["-qq", "-oDir::Etc::SourceList=/dev/null"]);
            for (option, part) in
                [("Etc::SourceParts", "sources"), ("State::Lists", "lists"), ("Cache", "cache")]
            {
                apt.arg(format!("-oDir::{option}={}", download.join(part).display()));
            }
            apt
        };
        apt().arg("update").check()?;
        apt().args(["source", "--download-only", "--tar-only", package]).check()?;
        let is_upstream = |file: &PathBuf| {
            file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(".orig.tar"))
        };
        let archive = fs::read_dir(&download)?.flatten().map(|entry| entry.path()).find(is_upstream);
        let archive = archive.with_context(|| format!("Debian's {package} has no upstream archive"))?;
        let unpacked = download.join("unpacked");
        self.command("tar")
            .arg("-xf")
            .arg(archive)
            .arg("-C")
            .arg(&unpacked)
            .arg("--strip-components=1")
            .check()?;
        fs::rename(unpacked, &source)?;
        fs::remove_dir_all(download)?;
        Ok(source)
    }

    /// Debian's `packages`, and those that they need and the system lacks, unpacked on first use in the folder
    /// `name`. This needs no root.
    pub fn debian_binaries(&self, name: &str, packages: &[&str]) -> Result<PathBuf> {
        let root = self.folder.join(name);
        if root.exists() {
            return Ok(root);
        }
        let mut plan = self.command("apt-get");
        let plan = plan.args(["install", "--simulate", "--no-install-recommends"]).args(packages).read()?;
        let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        let (download, draft) = (tempfile::tempdir_in(&self.folder)?, tempfile::tempdir_in(&self.folder)?);
        let mut apt = self.command("apt-get");
        apt.current_dir(&download).args(["-qq", "download"]).args(packages).args(needed).check()?;
        for package in fs::read_dir(&download)? {
            self.command("dpkg").arg("-x").arg(package?.path()).arg(draft.path()).check()?;
        }
        fs::rename(draft.keep(), &root)?;
        Ok(root)
    }

    /// conda-forge's MPICH, in the folder where `bench/sweep` also keeps it.
    pub fn mpich(&self) -> Result<PathBuf> {
        self.peer("mpich", "mpich=5.0.2")
    }

    /// The same for Open MPI.
    pub fn open_mpi(&self) -> Result<PathBuf> {
        self.peer("ompi", "openmpi=5.0.11")
    }

    fn peer(&self, folder: &str, package: &str) -> Result<PathBuf> {
        let peers = env::var_os("MPI_PEERS").map(PathBuf::from);
        let peers =
            peers.or_else(|| Some(env::home_dir()?.join(".cache/mpi-peers"))).context("set MPI_PEERS")?;
        let prefix = peers.join(folder);
        if !prefix.join("bin/mpicc").exists() {
            self.command("micromamba")
                .args(["create", "-qy", "-c", "conda-forge", package, "-p"])
                .arg(&prefix)
                .check()?;
        }
        Ok(prefix)
    }
}

/// Copies the system's package sources into `folder`, turned from binary packages to source packages.
fn copy_apt_sources(folder: &Path) -> Result<()> {
    let parts = fs::read_dir("/etc/apt/sources.list.d").context("this suite needs Debian's apt")?;
    let files = parts.flatten().map(|entry| entry.path()).chain(["/etc/apt/sources.list".into()]);
    for file in
        files.filter(|file| file.extension().is_some_and(|suffix| suffix == "list" || suffix == "sources"))
    {
        let Ok(text) = fs::read_to_string(&file) else { continue };
        let lines = text.lines().map(|line| match line.strip_prefix("deb ") {
            Some(rest) => format!("deb-src {rest}\n"),
            None if line.starts_with("Types:") => "Types: deb-src\n".into(),
            None => format!("{line}\n"),
        });
        fs::write(folder.join(file.file_name().unwrap_or_default()), lines.collect::<String>())?;
    }
    Ok(())
}

//! Packaged programs, unchanged, under plain `mpirun -n 2`. Each must print what it prints on its own library.
//!
//! A part is a script in `tests/conformance/binaries`, which gets the launcher in `MPIRUN` and the folder of the
//! packages in `ROOT`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

#[derive(Clone, Copy)]
enum Source {
    /// These packages for Open MPI 4.1.
    Debian(&'static [&'static str]),
    Conda(&'static [&'static str]),
}

/// Each part, with its script.
const PARTS: &[(&str, &str, Source)] = &[
    ("lammps", "lammps", Source::Debian(&["lammps"])),
    ("gromacs", "gromacs", Source::Debian(&["gromacs"])),
    ("openfoam", "openfoam", Source::Debian(&["openfoam", "openfoam-examples"])),
    ("espresso", "espresso", Source::Debian(&["quantum-espresso", "quantum-espresso-data"])),
    ("hpcc", "hpcc", Source::Debian(&["hpcc"])),
    ("mpi4py", "mpi4py", Source::Debian(&["python3-mpi4py"])),
    // The next build needs AVX-512, and this one fails with the next libxc.
    ("cp2k-mpich", "cp2k", Source::Conda(&["cp2k=2026.1=mpi_mpich*", "libxc=7.0"])),
    ("cp2k-ompi", "cp2k", Source::Conda(&["cp2k=2026.2=mpi_openmpi*"])),
];

/// Lets the other libraries run on this host alone, as any user.
const OWN_SETTINGS: &[(&str, &str)] = &[
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_osc", "^ucx"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("HYDRA_IFACE", "lo"),
    ("UCX_NET_DEVICES", "lo"),
    ("FI_PROVIDER", "tcp"),
    ("FI_TCP_IFACE", "lo"),
];

pub fn run(context: &Context) -> Result<()> {
    let chosen = context.parts(&PARTS.iter().map(|part| part.0).collect::<Vec<_>>())?;
    let mut failed = Vec::new();
    for &(name, script, source) in PARTS.iter().filter(|part| chosen.contains(&part.0)) {
        match compare(context, name, script, source) {
            Ok(lines) => println!("binaries: {name} printed the same {lines} lines"),
            Err(error) => {
                println!("binaries: {name} FAILED: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "{}; their folders are in {}", failed.join(", "), context.folder.display());
    Ok(())
}

/// Returns how many lines both runs printed.
fn compare(context: &Context, name: &str, script: &str, source: Source) -> Result<usize> {
    let (root, own_launcher) = match source {
        Source::Debian(packages) => {
            (context.debian_binaries(name, &[packages, &["openmpi-bin"]].concat())?, "usr/bin/mpirun.openmpi")
        }
        Source::Conda(packages) => (conda(context, name, packages)?, "bin/mpirun"),
    };
    let run = |library: &str, mpirun: PathBuf, settings: &[(&str, &str)]| -> Result<String> {
        let folder = context.folder.join(format!("{name}-on-{library}"));
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        let mut shell = context.command("timeout");
        shell.args(["600", "bash", "-eo", "pipefail"]);
        shell.arg(context.root.join(format!("tests/conformance/binaries/{script}.sh"))).current_dir(folder);
        shell.env("MPIRUN", mpirun).env("ROOT", &root).envs(settings.iter().copied());
        if let Source::Debian(_) = source {
            use_debian_root(&mut shell, &root)?;
        }
        shell.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1").read()
    };
    let own = run("own", root.join(own_launcher), OWN_SETTINGS)?;
    let ferry = run("ferry", context.prefix.join("bin/mpirun"), &[])?;
    ensure!(own == ferry, "on its own library it printed:\n{own}and on Ferry:\n{ferry}");
    Ok(own.lines().count())
}

/// Makes the packages in `root` as good as installed. So their own MPI library is there to be found.
pub fn use_debian_root(command: &mut Command, root: &Path) -> Result<()> {
    let lib = root.join(format!("usr/lib/{}-linux-gnu", env::consts::ARCH));
    let libraries = [root.join("usr/lib"), lib.join("blas"), lib.join("lapack"), lib];
    let path = env::var_os("PATH").unwrap_or_default();
    command.env("PATH", env::join_paths([root.join("usr/bin")].into_iter().chain(env::split_paths(&path)))?);
    command.env("LD_LIBRARY_PATH", env::join_paths(libraries)?).env("OPAL_DESTDIR", root);
    Ok(())
}

/// An environment with `packages` and a newer glibc.
fn conda(context: &Context, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let root = context.folder.join(name);
    if !root.join("bin/mpirun").exists() {
        let mut micromamba = context.command("micromamba");
        micromamba.args(["create", "-qy", "-c", "conda-forge", "sysroot_linux-64=2.39", "-p"]);
        micromamba.arg(&root).args(packages).env("CONDA_OVERRIDE_GLIBC", "2.39").check()?;
    }
    Ok(root)
}

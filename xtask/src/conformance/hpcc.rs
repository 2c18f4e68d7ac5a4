//! The HPC Challenge benchmark, whose seven programs each verify their result. Its parts are transports.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Context;
use crate::process::Checked;

/// HPCC's settings for a system. It needs a BLAS.
const MAKE_SETTINGS: &str = "\
SHELL = /bin/sh
CD = cd
CP = cp
LN_S = ln -s
MKDIR = mkdir
RM = rm -f
TOUCH = touch
ARCH = ferry
TOPdir = ../../..
INCdir = $(TOPdir)/include
LIBdir = $(TOPdir)/lib/$(ARCH)
HPLlib = $(LIBdir)/libhpl.a
HPL_LIBS = $(HPLlib) $(BLAS) -lm
HPL_DEFS = -DAdd_ -DF77_INTEGER=int -DStringSunStyle -I$(INCdir) -I$(INCdir)/$(ARCH)
CCNOOPT = $(HPL_DEFS) -w
CCFLAGS = $(HPL_DEFS) -w -O1 -fcommon
LINKER = $(CC)
LINKFLAGS = $(CCFLAGS)
ARCHIVER = ar
ARFLAGS = rc
RANLIB = ranlib
";

/// Each job's ranks, as the rows and columns of a grid.
const GRIDS: &[(usize, usize)] = &[(1, 2), (2, 2)];

pub fn run(context: &Context) -> Result<()> {
    let source = context.debian_source("hpcc")?;
    let program = source.join("hpcc");
    if !program.exists() {
        fs::write(source.join("hpl/Make.ferry"), MAKE_SETTINGS)?;
        let blas = blas(context)?;
        let mut make = context.command("make");
        make.current_dir(&source).args(["--silent", "arch=ferry"]);
        make.arg(format!("CC={}", context.prefix.join("bin/mpicc").display()));
        make.arg(format!("BLAS=-L{0} -Wl,-rpath,{0} -lopenblas", blas.display())).check()?;
    }
    let example = fs::read_to_string(source.join("_hpccinf.txt"))?;
    let report = context.folder.join("hpccoutf.txt");
    for transport in context.parts(&["shm", "tcp"])? {
        for &(rows, columns) in GRIDS {
            fs::write(context.folder.join("hpccinf.txt"), with_grid(&example, rows, columns))?;
            fs::write(&report, "")?;
            let ranks = rows * columns;
            let mut mpirun = context.mpirun(ranks, transport, 900);
            mpirun.env("LD_LIBRARY_PATH", context.prefix.join("lib")).env("OPENBLAS_NUM_THREADS", "1");
            mpirun.arg(&program).check()?;
            let text = fs::read_to_string(&report)?;
            ensure!(
                text.contains("\nSuccess=1\n") && !text.contains("FAILED") && !text.contains("(failed)"),
                "{ranks} ranks over {transport}: see {}",
                report.display()
            );
            println!("hpcc: success on {ranks} ranks over {transport}");
        }
    }
    Ok(())
}

/// The folder of conda-forge's OpenBLAS, fetched on first use.
fn blas(context: &Context) -> Result<PathBuf> {
    let prefix = context.folder.join("blas");
    if !prefix.exists() {
        let mut micromamba = context.command("micromamba");
        micromamba.args(["create", "-qy", "-c", "conda-forge", "openblas", "-p"]).arg(&prefix).check()?;
    }
    Ok(prefix.join("lib"))
}

/// HPCC's example input, with another grid.
fn with_grid(example: &str, rows: usize, columns: usize) -> String {
    let line = |line: &str| match line.split_whitespace().nth(1) {
        Some("Ps") => format!("{rows} Ps\n"),
        Some("Qs") => format!("{columns} Qs\n"),
        _ => format!("{line}\n"),
    };
    example.lines().map(line).collect()
}

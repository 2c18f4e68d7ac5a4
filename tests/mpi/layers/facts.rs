//! What the layers assume, against each library's own headers and symbols.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ferry_tests::{Job, Run, have, prefix};

use super::{Builder, MPICH, MPICH_4, OPEN_MPI, OPEN_MPI_4};

const INCLUDES: &str = "#define _GNU_SOURCE\n#define OMPI_OMIT_MPI1_COMPAT_DECLS 0\n#include <mpi.h>\n\
    #ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n";

/// Prints a pointer to a symbol by that name, and anything else as a number.
const PRINTER: &str = "#include <dlfcn.h>\n#include <stddef.h>\n#include <stdio.h>\n\
    static void show(const char *name, long value) { Dl_info found; \
    if (dladdr((void *)value, &found) && found.dli_sname) printf(\"%s %s\\n\", name, found.dli_sname); \
    else printf(\"%s %ld\\n\", name, value); }\n";

#[test]
fn the_constants_and_types_are_those_of_its_header() {
    for peer in [MPICH, OPEN_MPI, OPEN_MPI_4] {
        let (Some(own), ferry) = (Builder::of(peer), Builder::ferry(peer.2)) else { continue };
        let text = Run::new("cc")
            .args(["-E", "-dD", "-xc", "-", "-I"])
            .arg(own.prefix.join("include"))
            .stdin(INCLUDES)
            .passes()
            .stdout;
        let known: BTreeSet<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let headers =
            ["", peer.2].map(|abi| read(&prefix().join("include").join(abi).join("mpi.h"))).concat();
        let macros = headers.lines().filter_map(|line| line.strip_prefix("#define ")?.split(' ').next());
        let is_constant = |name: &&str| ["MPI_", "MPIX_", "OMPI_COMM_"].iter().any(|it| name.starts_with(it));
        let mut facts: BTreeSet<_> =
            macros.filter(is_constant).filter(|it| known.contains(it)).map(String::from).collect();
        assert!(facts.len() > 270, "{}", facts.len());
        facts.extend(
            ["Status", "Comm", "File", "Aint", "Offset", "Count"].map(|it| format!("sizeof(MPI_{it})")),
        );
        facts.extend(["SOURCE", "TAG", "ERROR"].map(|field| format!("offsetof(MPI_Status, MPI_{field})")));

        let calls: String = facts.iter().map(|fact| format!("show({fact:?}, (long)({fact}));\n")).collect();
        let source = own.folder.path().join("facts.c");
        fs::write(&source, format!("{INCLUDES}{PRINTER}int main(void) {{\n{calls}}}\n")).unwrap();
        let [theirs, ours] =
            [&own, &ferry].map(|it| Job::new(it.build(&source, &["-w", "-fPIC"]), 1).passes().stdout);
        let differences: Vec<_> =
            theirs.lines().zip(ours.lines()).filter(|(theirs, ours)| theirs != ours).collect();
        assert_eq!(differences, [], "{}", peer.0);
    }
}

#[test]
fn the_constants_of_fortran_are_those_of_its_headers() {
    for peer in [MPICH, OPEN_MPI, OPEN_MPI_4] {
        let Some(own) = Builder::of(peer) else { continue };
        let files = fs::read_dir(own.prefix.join("include")).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|file| file.file_name().unwrap().to_string_lossy().starts_with("mpif"));
        let theirs = parameters(&files.map(|file| read(&file)).collect::<String>());
        let [standard, ours] =
            ["", peer.2].map(|abi| parameters(&read(&prefix().join("include").join(abi).join("mpif.h"))));
        let shared =
            theirs.iter().filter(|(name, _)| standard.contains_key(*name) || ours.contains_key(*name));
        assert!(shared.clone().count() > 220);
        let differences: Vec<_> = shared.filter(|&(name, value)| ours.get(name) != Some(value)).collect();
        assert_eq!(differences, [], "{}", peer.0);
    }
}

#[test]
fn every_public_symbol_of_its_libraries_is_there_with_the_same_size() {
    let of_mpich = &["libmpi.so.12", "libmpifort.so.12"][..];
    let of_open_mpi = &[
        "libmpi.so.40",
        "libmpi_mpifh.so.40",
        "libmpi_usempi_ignore_tkr.so.40",
        "libmpi_usempif08.so.40",
    ][..];
    for (peer, libraries) in
        [(MPICH, of_mpich), (MPICH_4, of_mpich), (OPEN_MPI, of_open_mpi), (OPEN_MPI_4, of_open_mpi)]
    {
        let Some(own) = Builder::of(peer).filter(|_| have("nm", "binutils")) else { continue };
        let header = read(&own.prefix.join("include/mpi.h"));
        let declared: BTreeSet<_> = header.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let ours = symbols(&prefix().join("lib").join(libraries[0]));
        let mut theirs = BTreeMap::new();
        // The later libraries have the true sizes of the common blocks.
        for (index, library) in libraries.iter().enumerate() {
            let all = symbols(&own.prefix.join("lib").join(library)).into_iter();
            theirs.extend(
                all.filter(|(name, _)| index == 0 && is_of_c(name, &declared) || is_of_gfortran(name)),
            );
        }
        assert!(theirs.len() > 2000, "{}", theirs.len());
        let wrong: Vec<_> = theirs.iter().filter(|&(name, size)| ours.get(name) != Some(size)).collect();
        assert_eq!(wrong, [], "{}", peer.0);
    }
}

fn is_of_c(name: &str, declared: &BTreeSet<&str>) -> bool {
    let name_of = |start| name.trim_start_matches('P').strip_prefix(start);
    let is_function =
        ["MPI_", "MPIX_"].into_iter().filter_map(name_of).any(|rest| rest.contains(char::is_lowercase));
    // MPICH has an experimental interface for tools, and Open MPI has Fortran's callbacks in capitals.
    is_function
        || declared.contains(name)
            && !name.starts_with("QMPI_")
            && !(name.starts_with("MPI_") && name.contains("_FN"))
}

fn is_of_gfortran(name: &str) -> bool {
    let is_external =
        (name.starts_with("mpi") || name.starts_with("pmpi")) && name.ends_with('_') && !name.ends_with("__");
    let is_of_module = ["__mpi", "MPIR_F08_", "ompi_f08_"].iter().any(|start| name.starts_with(start));
    // What the libraries call themselves, the type of MPICH's streams, and a name that Open MPI has by mistake.
    let private = [
        "_f90_",
        "mpirinit",
        "_c_interface_",
        "_assign_",
        "_c2f",
        "_f2c",
        "stream",
        "ineighbor_alltoallv_init",
    ];
    let is_profiled_callback =
        name.starts_with('p') && (name.ends_with("_fn_") || name.ends_with("_fn_null_"));
    (is_external || is_of_module) && !is_profiled_callback && !private.iter().any(|part| name.contains(part))
}

/// Each symbol that a library defines, with its size if it is not a function.
fn symbols(library: &Path) -> BTreeMap<String, Option<u64>> {
    let listing =
        Run::new("nm").args(["--dynamic", "--defined-only", "--portability", "-td"]).arg(library).passes();
    let symbol = |line: &str| match *line.split_whitespace().collect::<Vec<_>>() {
        [name, "T" | "W" | "i", ..] => (name.into(), None),
        [name, .., size] => (name.into(), size.parse().ok()),
        _ => panic!("nm printed {line}"),
    };
    listing.stdout.lines().map(symbol).collect()
}

/// The integer constants of a Fortran header, in which a value may be a difference.
fn parameters(text: &str) -> BTreeMap<String, i64> {
    let parameter = |line: &str| {
        let line = line.replace(' ', "").to_uppercase();
        let (name, value) = line.strip_prefix("PARAMETER(")?.strip_suffix(')')?.split_once('=')?;
        let less_one = || Some(value.strip_suffix("-1")?.parse::<i64>().ok()? - 1);
        Some((name.into(), value.parse().ok().or_else(less_one)?))
    };
    text.lines().filter_map(parameter).collect()
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap()
}

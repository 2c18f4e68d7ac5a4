//! The compiler wrappers.

use ferry_tests::{prefix, tool};

fn answer(wrapper: &str, arguments: &[&str]) -> String {
    let outcome = tool(wrapper).env("FERRY_CC", "cc").env("FERRY_CXX", "c++").args(arguments).passes();
    outcome.stdout.trim_end().replace(prefix().to_str().unwrap(), "DIR")
}

#[test]
fn answers_the_queries_of_build_tools() {
    let link = "-LDIR/lib -Wl,-rpath,DIR/lib -lmpi_abi";
    assert_eq!(answer("mpicc", &["-showme:compile"]), "-IDIR/include");
    assert_eq!(answer("mpicc", &["--showme:link"]), link);
    assert_eq!(answer("mpicc", &["--showme:version"]), concat!("Ferry ", env!("CARGO_PKG_VERSION")));
    assert_eq!(answer("mpicc", &["-show"]), format!("cc -IDIR/include {link}"));
    assert_eq!(answer("mpicxx", &["-link-info"]), format!("c++ -IDIR/include {link}"));
    assert_eq!(answer("mpicc", &["-show", "-c", "my file.c"]), "cc -IDIR/include -c 'my file.c'");
    tool("mpicc").arg("-showme:colour").fails().stderr_has("colour");
}

#[test]
fn builds_for_another_abi() {
    assert_eq!(answer("mpicc", &["--abi", "mpich", "-showme:compile"]), "-IDIR/include/mpich -IDIR/include");
    assert_eq!(answer("mpifort", &["--abi=ompi", "-showme:libs"]), "mpi_ompi");
    tool("mpicxx").env("FERRY_ABI", "ompi").arg("-showme:libs").passes().stdout_has("mpi_ompi");
    tool("mpicc").args(["--abi=intel", "x.c"]).fails().stderr_has("is intel, but must be");
    tool("mpicc").arg("--abi").fails().stderr_has("needs a value");
}

#[test]
fn takes_the_compiler_from_the_environment() {
    let mpicc = || tool("mpicc").env("FERRY_CC", "").env("MPICH_CC", "echo third").arg("x.c");
    mpicc().env("OMPI_CC", "").passes().stdout_has("third -I");
    mpicc().env("OMPI_CC", "echo second").passes().stdout_has("second -I");
    mpicc().env("OMPI_CC", "echo second").env("FERRY_CC", "echo first").passes().stdout_has("first -I");
    mpicc().env("FERRY_CC", "no-such-cc").fails().stderr_has("cannot run no-such-cc");
    mpicc().env("FERRY_CC", "mpicc").fails().stderr_has("must name a compiler");
    mpicc().env("FERRY_CC", prefix().join("bin/mpicc")).fails().stderr_has("must name a compiler");
}

#[test]
fn links_nothing_without_an_input() {
    tool("mpicc").arg("-v").passes();
}

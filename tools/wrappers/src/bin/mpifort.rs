//! Compiles and links Fortran programs against Ferry.

fn main() -> std::process::ExitCode {
    ferry_wrappers::FORTRAN.main()
}

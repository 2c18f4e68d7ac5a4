//! Compiles and links C programs against Ferry.

fn main() -> std::process::ExitCode {
    ferry_wrappers::C.main()
}

//! The names of functions, as their source has them.

/// Undoes what compilers of Rust, C++ and Fortran do to a name.
pub fn demangle(symbol: &str) -> String {
    // GCC marks the copies that it makes of a function, as in `solve.isra.0`. Rust's names have dots of their own.
    let whole = addr2line::demangle_auto(symbol.into(), None);
    let bare = symbol.split('.').next().unwrap_or_default();
    if whole != symbol {
        return whole.split(" [clone ").next().unwrap_or_default().to_owned();
    }
    if bare == "MAIN__" {
        return "the main program".into();
    }
    if let Some((module, procedure)) = bare.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return format!("{module}::{procedure}");
    }
    let is_fortran = |name: &&str| name.starts_with(char::is_lowercase) && !name.contains(char::is_uppercase);
    bare.strip_suffix('_').filter(is_fortran).unwrap_or(bare).to_owned()
}

/// What all the instances of a template share.
pub fn stem(name: &str) -> String {
    let mut depth = 0;
    let is_outside = |&c: &char| {
        depth += i32::from(c == '<' || c == '(') - i32::from(c == '>' || c == ')');
        depth == 0 && c != '>' && c != ')'
    };
    let outside: String = name.chars().filter(is_outside).collect();
    // The name of a function template starts with its result's type.
    outside.trim_end_matches(" const").rsplit(' ').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gets_its_names_back() {
        for (symbol, name, its_stem) in [
            ("_ZN2ns1HIfE2goEPfi.isra.0", "ns::H<float>::go(float*, int)", "ns::H::go"),
            ("_Z4haloIdET_S0_", "double halo<double>(double)", "halo"),
            ("__heat_MOD_swap_edges.constprop.0", "heat::swap_edges", "heat::swap_edges"),
            ("relax_", "relax", "relax"),
            ("inner.0", "inner", "inner"),
            ("__libc_start_main", "__libc_start_main", "__libc_start_main"),
            ("_ZN4heat4step17h0123456789abcdefE", "heat::step", "heat::step"),
        ] {
            assert_eq!((demangle(symbol).as_str(), stem(name).as_str()), (name, its_stem));
        }
    }
}

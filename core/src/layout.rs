//! Tests that a module's types are laid out as `ferry/plugin.h` declares them.

use std::io::Write;
use std::process::{Command, Stdio};

/// Defines a test that has the C compiler check structs' sizes and fields, and constants' values.
/// `field as name` gives a field's name in C, where that differs.
macro_rules! matches_c {
    ($(struct $type:ty = $c_type:ident { $($field:ident $(as $c_field:ident)?),* })*
     $(const $c_constant:ident = $value:expr;)*) => {
        #[test]
        #[allow(clippy::unnecessary_cast, clippy::vec_init_then_push)]
        fn the_c_header_agrees() {
            let mut facts = Vec::new();
            $(
                let c_type = concat!("struct ", stringify!($c_type));
                facts.push(format!("sizeof({c_type}) == {}", size_of::<$type>()));
                facts.push(format!("_Alignof({c_type}) == {}", align_of::<$type>()));
                $(
                    let name = [$(stringify!($c_field),)? stringify!($field)][0];
                    let size = $crate::layout::size_of_field(|it: &$type| &it.$field);
                    facts.push(format!("offsetof({c_type}, {name}) == {}", std::mem::offset_of!($type, $field)));
                    facts.push(format!("sizeof((({c_type} *)0)->{name}) == {size}"));
                )*
            )*
            $(facts.push(format!("{} == {}", stringify!($c_constant), $value as i64));)*
            $crate::layout::assert_in_c(&facts);
        }
    };
}
pub(crate) use matches_c;

pub(crate) fn size_of_field<T, F>(_field: impl Fn(&T) -> &F) -> usize {
    size_of::<F>()
}

pub(crate) fn assert_in_c(facts: &[String]) {
    let mut compiler = Command::new("cc")
        .args(["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc", "-"])
        .arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include"))
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut source = compiler.stdin.take().unwrap();
    writeln!(source, "#include <ferry/plugin.h>").unwrap();
    for fact in facts {
        writeln!(source, "_Static_assert({fact}, \"as in Rust\");").unwrap();
    }
    drop(source);
    assert!(compiler.wait().unwrap().success(), "the header and the Rust types differ");
}

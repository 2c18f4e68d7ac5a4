//! Pairs MPICH's values in `constants.txt` with the standard ABI's.

use ferry_table::{Shape, Table};

use crate::{list, words};

/// MPICH's extensions that the runtime has too: the kind, MPICH's value and the runtime's.
const EXTENSIONS: &[(&str, i32, i32)] = &[
    ("datatype", 0x4c00_0246, 586), // MPIX_C_FLOAT16
];

/// The kinds of value that differ between the two ABIs.
pub struct Groups(Vec<Group>);

struct Group {
    kind: &'static str,
    is_handle: bool,
    /// MPICH's value, and the standard's.
    pairs: Vec<(i32, i32)>,
}

impl Groups {
    pub fn load(table: &Table) -> Self {
        let mut groups = Vec::new();
        for word in words(include_str!("../constants.txt")) {
            let Some((name, value)) = word.split_once('=') else {
                let kind = word.trim_matches(['[', ']']);
                let mut kinds = table.procedures.iter().flat_map(|it| &it.parameters).map(|it| it.kind);
                let is_handle = kinds.any(|it| it.name == kind && matches!(it.shape, Shape::Handle(_)));
                let extensions = EXTENSIONS.iter().filter(|extension| extension.0 == kind);
                groups.push(Group { kind, is_handle, pairs: extensions.map(|it| (it.1, it.2)).collect() });
                continue;
            };
            let value = value.strip_prefix("0x").map_or(value.parse(), |hex| i64::from_str_radix(hex, 16));
            let standard = table.constants.iter().find(|constant| constant.name == name);
            let (Ok(value), Some(standard), Some(group)) = (value, standard, groups.last_mut()) else {
                panic!("constants.txt: {word} is not a constant and its value, under a heading");
            };
            group.pairs.push((value as i32, standard.value as i32));
        }
        groups.iter_mut().filter(|group| !group.is_handle).for_each(Group::close);
        Self(groups)
    }

    /// The expression for the group of this kind of parameter, if its values differ.
    pub fn find(&self, kind: &str) -> Option<String> {
        self.0.iter().find(|group| group.kind == kind).map(|group| format!("Group::{}", group.variant()))
    }

    /// The enumeration `Group`, with its translations of named values.
    pub fn source(&self) -> String {
        let translation = |name: &str, orient: fn(&(i32, i32)) -> (i32, i32)| {
            let arms = self.0.iter().map(|group| {
                let pairs = list(group.pairs.iter().map(orient).map(|(from, to)| format!("{from} => {to}")));
                format!("\nSelf::{} => match value {{ {pairs}, _ => return None }}", group.variant())
            });
            format!(
                "#[inline]\nfn {name}(self, value: i32) -> Option<i32> {{ Some(match self {{ {} }}) }}",
                list(arms)
            )
        };
        let handles = self.0.iter().filter(|group| group.is_handle);
        let handles: Vec<_> = handles.map(|group| format!("Self::{}", group.variant())).collect();
        format!(
            "/// A kind of value that the two ABIs number differently.\n\
             #[derive(Clone, Copy, PartialEq, Eq, Hash)]\n#[allow(clippy::enum_variant_names)]\n\
             pub enum Group {{ {} }}\nimpl Group {{\n\
             /// Whether its values are handles.\n#[inline]\n\
             pub fn is_handle(self) -> bool {{ matches!(self, {}) }}\n{}\n{}\n}}\n",
            list(self.0.iter().map(Group::variant)),
            handles.join(" | "),
            translation("named_inward", |&pair| pair),
            translation("named_outward", |&(mpich, standard)| (standard, mpich)),
        )
    }
}

impl Group {
    fn variant(&self) -> String {
        self.kind.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
    }

    /// Makes the pairs a permutation. A number that only the standard ABI names, such as the rank -4, then
    /// becomes one that it does not name, and any number survives a trip in and out.
    fn close(&mut self) {
        let named = self.pairs.clone();
        for &(_, standard) in &named {
            if named.iter().all(|&(mpich, _)| mpich != standard) {
                let mut unused = standard;
                while let Some(&(mpich, _)) = named.iter().find(|pair| pair.1 == unused) {
                    unused = mpich;
                }
                self.pairs.push((standard, unused));
            }
        }
    }
}

//! The lines of `constants.txt`.

use std::fmt;

/// A named value.
#[derive(Clone, Copy)]
pub struct Constant {
    /// `MPI_`, which the table leaves out, or an extension's own.
    pub prefix: &'static str,
    /// The rest of the name.
    pub name: &'static str,
    /// The value in C.
    pub value: Value,
    /// The value in Fortran, where it has a number.
    pub fortran: Option<i64>,
    /// The type in C.
    pub c_type: &'static str,
    /// The heading that it stands under. Where a kind of parameter takes these values, it is that kind's name.
    pub group: &'static str,
}

/// What a constant is in C.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// A number, which for a handle or a pointer is its address.
    Number(i64),
    /// The address of this object of the library, which has so many bytes.
    Object(&'static str, usize),
    /// This function of the library.
    Function(&'static str),
}

impl Constant {
    /// The name with its prefix.
    pub fn full_name(&self) -> String {
        format!("{}{}", self.prefix, self.name)
    }
}

/// As C writes it, before any cast.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Object(name, _) => write!(f, "(void *)&{name}"),
            Self::Function(name) => f.write_str(name),
        }
    }
}

pub(crate) fn parse(lines: impl Iterator<Item = &'static str>) -> Result<Vec<Constant>, String> {
    let (mut group, mut group_type) = ("", "");
    let mut constants = Vec::new();
    for line in lines {
        if let Some(heading) = line.strip_prefix('[') {
            (group, group_type) = heading.split_once(']').ok_or_else(|| format!("no `]` in: {line}"))?;
            continue;
        }
        let (name, rest) = first_word(line);
        let (value, own_type) = first_word(rest);
        let value = value.parse().map_err(|_| format!("no value in: {line}"))?;
        let c_type = if own_type.is_empty() { group_type.trim() } else { own_type };
        let (prefix, name) = crate::split_name(name);
        constants.push(Constant {
            prefix,
            name,
            value: Value::Number(value),
            fortran: Some(value),
            c_type,
            group,
        });
    }
    Ok(constants)
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

//! The lines of `constants.txt`.

/// A named value.
pub struct Constant {
    /// The name, without `MPI_`.
    pub name: &'static str,
    /// The value, which for a handle or a pointer is its address.
    pub value: i64,
    /// The type in C.
    pub c_type: &'static str,
    /// The heading that it stands under. Where a kind of parameter takes these values, it is that kind's name.
    pub group: &'static str,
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
        constants.push(Constant { name, value, c_type, group });
    }
    Ok(constants)
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

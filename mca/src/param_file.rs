//! The syntax of a parameter file: `name = value` lines, lines of flags, and comments that start with `#`.

use std::path::Path;

use crate::{ParamError, Source, text_file};

/// Far above any real file.
const MAX_BYTES: u64 = 1 << 20;

/// Stands for the name in a setting that `-x` gives, whose value is `NAME` or `NAME=VALUE`.
pub(crate) const EXPORT: &str = "-x";

/// Returns each setting's line number, name and value.
pub(crate) fn read(path: &Path) -> Result<Vec<(usize, String, String)>, ParamError> {
    let bytes = text_file::read(path, MAX_BYTES).map_err(|error| ParamError::File(path.into(), error))?;
    let mut settings = Vec::new();
    for (number, line) in text_file::lines(&bytes) {
        let found = line.map_err(|error| error.to_string()).and_then(|line| match line.trim() {
            line if line.is_empty() || line.starts_with('#') => Ok(Vec::new()),
            line if line.starts_with('-') => parse_flags(line),
            line => parse_line(line).map(|(name, value)| vec![(name.into(), value.into())]),
        });
        let found = found
            .map_err(|problem| ParamError::Line { origin: Source::File(path.into(), number), problem })?;
        settings.extend(found.into_iter().map(|(name, value)| (number, name, value)));
    }
    Ok(settings)
}

/// Reads `--mca NAME VALUE` and `-x NAME=VALUE`, as Open MPI's `--tune` files have them.
fn parse_flags(line: &str) -> Result<Vec<(String, String)>, String> {
    let mut words = shlex::split(line).ok_or_else(|| format!("a quote is not closed: `{line}`"))?.into_iter();
    let mut settings = Vec::new();
    while let Some(flag) = words.next() {
        let setting = match flag.to_lowercase().trim_start_matches('-') {
            "x" => words.next().map(|variable| (EXPORT.to_owned(), variable)),
            "mca" | "gmca" | "omca" | "gomca" | "prtemca" => {
                words.next().filter(|name| is_name(name)).zip(words.next())
            }
            _ => None,
        };
        settings.push(
            setting.ok_or_else(|| format!("expected `--mca NAME VALUE` or `-x NAME=VALUE` at `{flag}`"))?,
        );
    }
    Ok(settings)
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn parse_line(line: &str) -> Result<(&str, &str), String> {
    let Some((name, rest)) = line.split_once('=').filter(|(name, _)| is_name(name.trim())) else {
        return Err(format!("expected `name = value`, found `{line}`"));
    };
    let quote = rest.trim_start().chars().next().filter(|c| ['"', '\''].contains(c));
    let value = match quote {
        None => without_comment(rest),
        Some(quote) => match rest.trim_start()[1..].split_once(quote) {
            Some((value, after)) if without_comment(after).is_empty() => value,
            _ => return Err(format!("the value's quotes do not enclose all of it: `{line}`")),
        },
    };
    Ok((name.trim(), value))
}

/// A `#` inside a word, as in a path, starts no comment.
fn without_comment(text: &str) -> &str {
    let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with(char::is_whitespace));
    comment.map_or(text, |(at, _)| &text[..at]).trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(content: &[u8]) -> Result<Vec<String>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let settings = read(file.path()).map_err(|error| error.to_string())?;
        Ok(settings.iter().map(|(line, name, value)| format!("{line} {name} <{value}>")).collect())
    }

    #[test]
    fn reads_files_as_people_type_them() {
        let text = "\u{feff}a=1\r\n\r\n  # note\r\n\tb\t=\tx, y  # why\r\nc = \"p # q\" # r\nd = /a#b\ne =\nf = 'g=h'";
        let expected = ["1 a <1>", "4 b <x, y>", "5 c <p # q>", "6 d </a#b>", "7 e <>", "8 f <g=h>"];
        assert_eq!(settings(text.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn reads_flags() {
        let text = b"-mca a 1 --mca b 'x y' # why\n-x C=2 -x D\re = 3";
        assert_eq!(settings(text).unwrap(), ["1 a <1>", "1 b <x y>", "2 -x <C=2>", "2 -x <D>", "3 e <3>"]);
    }

    #[test]
    fn names_what_it_cannot_read() {
        for (content, words) in [
            (&b"a = 1\nb 2\n"[..], ":2: expected `name = value`"),
            (b"a = \"1\n", ":1: the value's quotes"),
            (b"a = 1\r-mca b\r", ":2: expected `--mca NAME VALUE` or `-x NAME=VALUE` at `-mca`"),
            (b"--bind-to core", ":1: expected `--mca NAME VALUE`"),
            (b"\xff\xfea\0=\0", ":1: the line is not valid UTF-8"),
            (b"a = 1\r\n\r\n# caf\xe9\r\n", ":3: the line is not valid UTF-8"),
        ] {
            let error = settings(content).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}

//! The syntax of a parameter file: `name = value` lines, and comments that start with `#`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{ParamError, Source};

/// Far above any real file, so that a wrong path such as a device is refused at once.
const MAX_BYTES: u64 = 1 << 20;

/// Returns each setting's line number, name and value.
pub(crate) fn read(path: &Path) -> Result<Vec<(usize, String, String)>, ParamError> {
    let text = read_text(path).map_err(|error| ParamError::File(path.into(), error))?;
    let mut settings = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let setting = parse_line(line)
            .map_err(|problem| ParamError::Line { origin: Source::File(path.into(), number), problem })?;
        settings.extend(setting.map(|(name, value)| (number, name.into(), value.into())));
    }
    Ok(settings)
}

fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(File::open(path)?.take(MAX_BYTES + 1))?;
    if text.len() as u64 > MAX_BYTES { Err(io::Error::other("it is larger than 1 MiB")) } else { Ok(text) }
}

fn parse_line(line: &str) -> Result<Option<(&str, &str)>, String> {
    let line = line.trim();
    if line.contains('\r') {
        return Err("a carriage return is inside the line; end lines with LF or CRLF".into());
    }
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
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
    Ok(Some((name.trim(), value)))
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
    fn names_what_it_cannot_read() {
        for (content, words) in [
            (&b"a = 1\nb 2\n"[..], ":2: expected `name = value`"),
            (b"a = \"1\n", ":1: the value's quotes"),
            (b"a = 1\rb = 2\r", ":1: a carriage return"),
            (b"\xff\xfea\0=\0", "UTF-8"),
        ] {
            let error = settings(content).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}

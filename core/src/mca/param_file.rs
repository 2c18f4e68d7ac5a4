//! The syntax of a parameter file: `name = value` lines, and comments that start with `#`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{ParamError, Source};

/// Far above any real file, so that a wrong path such as a device is refused at once.
const MAX_BYTES: u64 = 1 << 20;

/// Returns each setting's line number, name and value.
pub(super) fn read(path: &Path) -> Result<Vec<(usize, String, String)>, ParamError> {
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

//! The files that ranks' output goes to.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::lines::{Lines, Prefix, Writer};

/// A large job has more files than a process may keep open.
const MAX_OPEN: usize = 128;

#[derive(Default)]
pub struct Files {
    /// Several ranks may write to one file.
    lines: HashMap<PathBuf, Lines>,
    open: HashMap<PathBuf, File>,
}

impl Files {
    /// Makes an empty file and its folders, unless it has been made already.
    pub fn create(&mut self, path: PathBuf) -> io::Result<()> {
        if let Entry::Vacant(entry) = self.lines.entry(path) {
            let path = entry.key();
            let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
            made.map_err(|error| named(path, &error))?;
            entry.insert(Lines::new(false, None));
        }
        Ok(())
    }

    /// Takes what a rank wrote, or with no bytes notes that it will write no more.
    pub fn write(
        &mut self,
        path: &Path,
        writer: Writer,
        bytes: Option<&[u8]>,
        prefix: Prefix,
    ) -> io::Result<()> {
        let Some(lines) = self.lines.get_mut(path) else { return Ok(()) };
        match bytes {
            Some(bytes) => lines.write(writer, bytes, Instant::now(), prefix),
            None => lines.close(writer, Instant::now()),
        }
        self.flush(path)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.lines.values_mut().for_each(|lines| lines.close_all(Instant::now()));
        Vec::from_iter(self.lines.keys().cloned())
            .iter()
            .map(|path| self.flush(path))
            .fold(Ok(()), Result::and)
    }

    fn flush(&mut self, path: &Path) -> io::Result<()> {
        let bytes = self.lines.get_mut(path).map(Lines::take).unwrap_or_default();
        if bytes.is_empty() {
            return Ok(());
        }
        if self.open.len() == MAX_OPEN {
            self.open.clear();
        }
        let file = self.open.remove(path).map_or_else(|| File::options().append(true).open(path), Ok);
        let file = file.and_then(|mut file| file.write_all(&bytes).map(|()| file));
        self.open.insert(path.into(), file.map_err(|error| named(path, &error))?);
        Ok(())
    }
}

fn named(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}

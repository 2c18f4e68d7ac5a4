//! What the flags say about the ranks' output: what starts each line, and which files it goes to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use crate::cli::{OutputOptions, complete};
use crate::message::Stream;
use crate::system;

#[derive(Clone, Default)]
pub struct Style {
    pub prefix: Option<Pattern>,
    /// For each stream.
    pub files: [Option<Pattern>; 2],
    /// Whether a stream that goes to files is kept off mpirun's own.
    pub only_files: [bool; 2],
    pub merge: bool,
    /// Whether any rank's unfinished lines are shown without waiting for their ends.
    pub raw: bool,
    /// The only ranks whose output is wanted.
    pub ranks: Option<Vec<u32>>,
}

/// Text that differs from rank to rank.
#[derive(Clone)]
pub struct Pattern(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(Vec<u8>),
    /// The letter after a `%`. Users have MPICH's, and mpirun has these too: `j` for the job, `J` for a spawned
    /// job and a comma, `R` for the rank with the job's longest width, `s` for the stream and `T` for the date.
    Field(u8),
}

/// Who wrote some output.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub job: u32,
    pub size: u32,
    pub rank: u32,
    pub host: (u32, &'a str),
    pub stream: Stream,
}

#[derive(Clone, Copy)]
enum Directive {
    Tag,
    Detailed,
    Rank,
    Timestamp,
    Merge,
    Folder,
    File,
    NoCopy,
    Raw,
    Xml,
}

const DIRECTIVES: &[(&[&str], Directive)] = &[
    (&["tag", "tag-fullname"], Directive::Tag),
    (&["tag-detailed"], Directive::Detailed),
    (&["rank"], Directive::Rank),
    (&["timestamp"], Directive::Timestamp),
    (&["merge-stderr-to-stdout"], Directive::Merge),
    (&["directory"], Directive::Folder),
    (&["filename"], Directive::File),
    (&["nocopy"], Directive::NoCopy),
    (&["raw"], Directive::Raw),
    (&["xml"], Directive::Xml),
];

impl Style {
    pub fn new(options: &OutputOptions) -> Result<Self> {
        let mut style = Self { merge: options.merge_stderr_to_stdout, ..Self::default() };
        style.ranks = options.output_from.clone().map(|ranks| ranks.0);
        let (mut tag, mut rank, mut time) =
            (options.tag_output.then_some(""), options.prepend_rank, options.timestamp_output);
        let in_folder = |folder: &OsStr| Pattern::literal(folder).then("/%j/rank.%R/%s");
        if let Some(folder) = &options.output_filename {
            let given = folder.as_os_str().as_bytes();
            let bare = given.strip_suffix(b":nocopy").or(given.strip_suffix(b":NOCOPY"));
            style.files = [(); 2].map(|()| Some(in_folder(OsStr::from_bytes(bare.unwrap_or(given)))));
            style.only_files = [bare.is_some(); 2];
        }
        for word in
            options.output.iter().flat_map(|list| list.split([',', ':'])).filter(|word| !word.is_empty())
        {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            match complete(name, DIRECTIVES).context("--output")? {
                Directive::Tag => tag = Some(""),
                Directive::Detailed => tag = Some("[%h]"),
                Directive::Rank => rank = true,
                Directive::Timestamp => time = true,
                Directive::Merge => style.merge = true,
                Directive::Folder | Directive::File if value.is_empty() => {
                    bail!("--output: write {name}=PATH")
                }
                Directive::Folder => style.files = [(); 2].map(|()| Some(in_folder(value.as_ref()))),
                Directive::File => {
                    style.files = [".%j.%R.out", ".%j.%R.err"]
                        .map(|end| Some(Pattern::literal(value.as_ref()).then(end)))
                }
                Directive::NoCopy => style.only_files = [true; 2],
                Directive::Raw => style.raw = true,
                Directive::Xml => bail!(
                    "--output xml is not supported; --tag-output marks each line with its rank and stream"
                ),
            }
        }
        for (stream, pattern) in [&options.outfile_pattern, &options.errfile_pattern].into_iter().enumerate()
        {
            if let Some(pattern) = pattern {
                (style.files[stream], style.only_files[stream]) =
                    (Some(Pattern::parse(pattern.as_os_str())?), true);
            }
        }
        let date = if time { "[%T]" } else { "" };
        let own = match tag {
            Some(host) => Some(format!("{date}[%j,%r]{host}<%s>: ")),
            None if rank => Some(format!("{date}[%J%r] ")),
            None => time.then(|| format!("{date}<%s>: ")),
        };
        let given = options.prepend_pattern.as_deref().map(Pattern::parse).transpose()?;
        style.prefix = given.or(own.map(|text| Pattern(Vec::new()).then(&text)));
        Ok(style)
    }
}

impl Pattern {
    fn literal(text: &OsStr) -> Self {
        Self(vec![Piece::Text(text.as_bytes().into())])
    }

    /// Reads a user's pattern.
    fn parse(text: &OsStr) -> Result<Self> {
        let pattern = Self(pieces(text.as_bytes()));
        let is_known = |piece: &Piece| !matches!(piece, Piece::Field(letter) if !b"rgpht%".contains(letter));
        ensure!(
            pattern.0.iter().all(is_known),
            "in the pattern '{}', only r, g, p, h, t or % may follow %",
            text.display()
        );
        Ok(pattern)
    }

    fn then(mut self, text: &str) -> Self {
        self.0.extend(pieces(text.as_bytes()));
        self
    }

    pub fn fill(&self, Origin { job, size, rank, host, stream }: Origin, time: SystemTime) -> Vec<u8> {
        let seconds = || time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let field = |letter| match letter {
            b'r' => rank.to_string(),
            b'R' => format!("{rank:0width$}", width = (size - 1).to_string().len()),
            b'j' => job.to_string(),
            b'J' if job == 1 => String::new(),
            b'J' => format!("{job},"),
            b'g' => (job - 1).to_string(),
            b'p' => host.0.to_string(),
            b'h' => host.1.to_owned(),
            b't' => seconds().to_string(),
            b'T' => system::local_time(seconds()),
            b's' => ["stdout", "stderr"][stream as usize].to_owned(),
            _ => "%".to_owned(),
        };
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Field(letter) => field(*letter).into_bytes(),
        };
        self.0.iter().flat_map(text).collect()
    }

    pub fn path(&self, origin: Origin, time: SystemTime) -> PathBuf {
        OsString::from_vec(self.fill(origin, time)).into()
    }
}

fn pieces(mut text: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some(at) = text.iter().position(|&byte| byte == b'%').filter(|at| at + 1 < text.len()) {
        pieces.extend([Piece::Text(text[..at].into()), Piece::Field(text[at + 1])]);
        text = &text[at + 2..];
    }
    pieces.push(Piece::Text(text.into()));
    pieces
}

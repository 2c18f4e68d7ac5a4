//! Has a tool write its own manual page and shell completions, which `cargo xtask install` asks for.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

/// A further section of a page: its title, and terms with their meanings.
pub type Section = (&'static str, Vec<(String, String)>);

/// If the arguments are `--generate man`, `bash`, `zsh` or `fish`, prints that and returns the exit status.
///
/// The tool may be known by any of `names`, of which the first is its own.
pub fn answer(
    names: &[&'static str],
    describe: impl FnOnce() -> (Command, Vec<Section>),
) -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let kind = arguments.next().filter(|flag| flag == "--generate").and(arguments.next())?;
    let (command, sections) = describe();
    let (mut command, mut text) = (command.name(names[0]).no_binary_name(false), Vec::new());
    let made = match kind.to_str()?.parse::<Shell>() {
        Ok(shell) => {
            clap_complete::generate(shell, &mut command, names[0], &mut text);
            names[1..].iter().try_for_each(|name| match shell {
                Shell::Bash => writeln!(text, "complete -F _{} -o bashdefault -o default {name}", names[0]),
                _ => Ok(()),
            })
        }
        Err(_) if kind == "man" => page(command, sections, &mut text),
        Err(_) => return None,
    };
    Some(if made.and_then(|()| io::stdout().write_all(&text)).is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn page(command: Command, sections: Vec<Section>, text: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command).source(concat!("Ferry ", env!("CARGO_PKG_VERSION"))).manual("Ferry");
    man.render(text)?;
    let mut roff = Roff::new();
    for (title, entries) in sections {
        roff.control("SH", [title]);
        for (term, meaning) in entries {
            roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
        }
    }
    roff.to_writer(text)
}

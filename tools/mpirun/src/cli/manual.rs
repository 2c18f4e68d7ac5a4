//! What the manual page has beside the flags' own help.

use clap::{Command, CommandFactory};
use ferry_manual::Section;

use super::Options;
use super::foreign::{IGNORED, REFUSED, SYNONYMS};

pub fn describe() -> (Command, Vec<Section>) {
    let command = Options::command();
    let mut synonyms = Vec::new();
    for flag in command.get_arguments() {
        if let Some((aliases, long)) = flag.get_all_aliases().zip(flag.get_long()) {
            synonyms.push((list(&aliases, ""), format!("--{long}")));
        }
    }
    let value = |words: &str| if words.contains("{}") { " VALUE" } else { "" };
    synonyms.extend(
        SYNONYMS.iter().map(|(names, words)| (list(names, value(words)), words.replace("{}", "VALUE"))),
    );
    let ignored = IGNORED.iter().zip(["With no value", "With one value", "With two values"]);
    let sections = vec![
        ("OTHER LAUNCHERS' NAMES FOR FLAGS", synonyms),
        (
            "FLAGS THAT ARE ACCEPTED AND HAVE NO EFFECT",
            ignored.map(|(names, kind)| (kind.into(), list(names, ""))).collect(),
        ),
        (
            "FLAGS THAT ARE REFUSED",
            REFUSED.iter().map(|(names, advice)| (list(names, ""), advice.to_string())).collect(),
        ),
    ];
    // These are for the shell, which then completes a command and its files after the flags.
    let program = clap::Arg::new("PROGRAM").help("The program that the ranks run, and its arguments");
    (
        command.arg(
            program.num_args(1..).trailing_var_arg(true).value_hint(clap::ValueHint::CommandWithArguments),
        ),
        sections,
    )
}

fn list(names: &[&str], value: &str) -> String {
    let dashed = |name: &&str| format!("{}{name}{value}", if name.len() > 1 { "--" } else { "-" });
    Vec::from_iter(names.iter().map(dashed)).join(", ")
}

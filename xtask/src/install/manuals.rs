//! Manual pages and shell completions, which each tool writes from the definition of its command line.

use std::process::Command;

use anyhow::Result;

use super::Prefix;
use crate::process::Checked;

const TOOLS: [&str; 3] = ["mpirun", "ferry-info", "ferry-btl-check"];

pub(super) fn install(prefix: &Prefix) -> Result<()> {
    for tool in TOOLS {
        for (kind, file) in [
            ("man", format!("share/man/man1/{tool}.1")),
            ("bash", format!("share/bash-completion/completions/{tool}")),
            ("zsh", format!("share/zsh/site-functions/_{tool}")),
            ("fish", format!("share/fish/vendor_completions.d/{tool}.fish")),
        ] {
            let text = Command::new(prefix.0.join("bin").join(tool)).args(["--generate", kind]).read()?;
            prefix.write(&file, text.as_bytes(), 0o644)?;
        }
    }
    prefix.link("share/man/man1/mpiexec.1", "mpirun.1")?;
    prefix.link("share/bash-completion/completions/mpiexec", "mpirun")
}

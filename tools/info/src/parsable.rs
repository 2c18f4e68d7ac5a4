//! The report, for scripts. A line's last field is the rest of it, and may hold colons.

use std::fmt::Display;
use std::io::{self, Write};

use crate::report::{Component, Report};

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut line = |key: &str, field: &str, value: &dyn Display| {
        writeln!(out, "{}", format!("{key}:{field}:{value}").replace('\n', "\\n"))
    };
    line("ferry", "version", &env!("CARGO_PKG_VERSION"))?;
    line("ferry", "prefix", &report.prefix.display())?;
    line("ferry", "plugin_abi", &ferry_core::ABI_VERSION)?;
    for Component { entry, priority, selected } in &report.components {
        let key = format!("mca:{}:{}", entry.framework(), entry.name());
        line(&key, "priority", priority)?;
        line(&key, "selected", selected)?;
        line(&key, "about", &entry.about())?;
        line(&key, "aliases", &entry.aliases().collect::<Vec<_>>().join(","))?;
        line(&key, "file", &entry.file.clone().unwrap_or_default().display())?;
    }
    for rejected in &report.rejected {
        let key = format!("mca:{}:{}", rejected.plugin.framework, rejected.plugin.name);
        line(&key, "rejected", &format_args!("{}: {}", rejected.plugin.path.display(), rejected.reason))?;
    }
    for group in &report.groups {
        for (declared, value) in &group.params {
            let key = format!("mca:{}:{}:param:{}", group.framework, group.component, declared.name);
            line(&key, "value", &value.text)?;
            line(&key, "source", &value.source)?;
            line(&key, "default", &declared.default)?;
            line(&key, "type", &declared.kind())?;
            line(&key, "help", &declared.help())?;
        }
    }
    Ok(())
}

//! The report, for people.

use std::io::{self, Write};

use ferry_mca::Source;

use crate::report::{Component, Group, Report};

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    writeln!(out, "Ferry {} in {}", env!("CARGO_PKG_VERSION"), report.prefix.display())?;
    writeln!(out, "Plugin ABI version {}", ferry_core::ABI_VERSION)?;
    if !report.components.is_empty() {
        writeln!(out, "\n{:22}{:>8}", "Component", "Priority")?;
        report.components.iter().try_for_each(|component| write_component(out, component))?;
    }
    if !report.rejected.is_empty() {
        writeln!(out, "\nRejected plugins")?;
        for rejected in &report.rejected {
            writeln!(out, "  {}: {}", rejected.plugin.path.display(), rejected.reason)?;
        }
    }
    report.groups.iter().try_for_each(|group| write_group(out, group))
}

fn write_component(
    out: &mut dyn Write,
    Component { entry, priority, selected }: &Component,
) -> io::Result<()> {
    let label = format!("{} {}", entry.framework(), entry.name());
    writeln!(out, "  {label:20}{priority:8}  {}", entry.about())?;
    let aliases: Vec<&str> = entry.aliases().collect();
    let notes = [
        (!aliases.is_empty()).then(|| format!("also called {}", aliases.join(", "))),
        entry.file.as_ref().map(|file| format!("from {}", file.display())),
        (!selected).then(|| format!("left out by the {} parameter", entry.framework())),
    ];
    notes.iter().flatten().try_for_each(|note| writeln!(out, "{:32}({note})", ""))
}

fn write_group(out: &mut dyn Write, group: &Group) -> io::Result<()> {
    writeln!(out, "\nParameters of {} {}", group.framework, group.component)?;
    for (declared, value) in &group.params {
        write!(out, "  {} = \"{}\" ({}", declared.name, value.text, value.source)?;
        if value.source != Source::Default {
            write!(out, "; the default is \"{}\"", declared.default)?;
        }
        writeln!(out, ")\n      {} [{}]", declared.help(), declared.kind())?;
    }
    Ok(())
}

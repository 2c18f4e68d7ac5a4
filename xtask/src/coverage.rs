//! `cargo xtask coverage`.

use anyhow::Result;
use ferry_table::Table;
use ferry_table::c::Glue;

use crate::workspace::Workspace;

/// Prints the C functions that raise `MPI_ERR_UNSUPPORTED_OPERATION`, by chapter.
pub fn run(workspace: &Workspace) -> Result<()> {
    let table = Table::load();
    let glue = Glue::scan(&workspace.root.join("bindings/c/src/glue"), &table)?;
    let (mut all, mut missing) = (0, 0);
    for procedure in table.c_procedures() {
        for form in procedure.forms() {
            all += 1;
            if !glue.builds(procedure) {
                missing += 1;
                println!("{:16}{}", procedure.chapter, procedure.c_name(form));
            }
        }
    }
    println!("{} of {all} functions are built", all - missing);
    Ok(())
}

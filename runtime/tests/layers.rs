//! The runtime's modules depend on each other one way, in the order that `lib.rs` lists.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn a_module_uses_only_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let text = fs::read_to_string(root.join("lib.rs")).unwrap();
    let list = text.split_once("//! 1. ").unwrap().1.split_once("\n\n").unwrap().0;
    let order: Vec<_> = list.split('`').skip(1).step_by(2).collect();
    for file in sources(root.clone()).iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        let place =
            order.iter().position(|&it| it == module).unwrap_or_else(|| panic!("lib.rs omits {module}"));
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        // A name that lib.rs exports, or a path that climbs to it, would hide which module is meant.
        let depth = path.iter().filter(|part| *part != "mod").count();
        assert!(!code.contains(&"super::".repeat(depth)), "{path:?} reaches the root through `super`");
        for rest in code.split("crate::").skip(1) {
            let used = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(order[..=place].contains(&used), "{path:?} uses crate::{}", rest.lines().next().unwrap());
        }
    }
}

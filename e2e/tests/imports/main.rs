//! No crate has an import circle of more than two files, so its files can be read in some order.

mod graph;

use std::{fs, path::Path};

use graph::{circles, imports};

#[test]
fn no_more_than_two_files_import_each_other() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let listed = ["crates", "services"].into_iter().flat_map(|it| fs::read_dir(workspace.join(it)).unwrap());
    let mut found = Vec::new();
    for member in listed.map(|entry| entry.unwrap().path()).chain([workspace.join("e2e")]) {
        let mut roots = vec![member.join("src/lib.rs"), member.join("src/main.rs")];
        roots.retain(|root| root.exists());
        assert!(!roots.is_empty(), "{} has no lib.rs or main.rs", member.display());
        found.extend(roots.iter().flat_map(|root| circles(&imports(root))));
    }
    assert!(found.is_empty(), "move what these files share into a file of its own:\n{}", found.concat());
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let closings = [
        ("use crate::a::A;", true),
        ("use crate::A as Other;", true),
        ("use super::*; fn f(_: A) {}", true),
        ("use crate::a; fn f() { assert!(a::check()) }", true),
        ("use crate::ROOT;", true),
        ("use super::*; fn f(it: u8) { it.check() }", false),
        ("use crate::Made;", true),
        ("use crate::hidden;", false),
        ("pub use crate::A;", false),
        ("#[cfg(test)] mod tests { use crate::A; }", false),
    ];
    for (closing, is_circle) in closings {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("lib.rs", "mod a; mod b; mod c; pub use a::*; pub use c::C; const ROOT: bool = a::check();"),
            (
                "a.rs",
                "pub struct A(crate::b::B); pub fn check() {} fn hidden() {} make! { pub enum Made {} }",
            ),
            ("b.rs", "use crate::C; pub struct B(C);"),
            ("c.rs", &format!("pub struct C; {closing}")),
        ];
        files.iter().for_each(|(name, source)| fs::write(folder.path().join(name), source).unwrap());
        let found = circles(&imports(&folder.path().join("lib.rs")));
        assert_eq!(found.len(), usize::from(is_circle), "{closing}: {found:?}");
    }
}

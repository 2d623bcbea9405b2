//! Works out which files of a crate import which, from their source.
//!
//! A file imports another if it uses a name that the other defines, through any number of re-exports. A `mod` line
//! or a `pub use` is no import by itself. Code under `#[cfg(test)]` is left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// The segments of a path such as `crate::spec::Step`.
type Segments = Vec<String>;

/// For each file, the files that it imports and the names that it takes from each.
pub type Graph = BTreeMap<PathBuf, BTreeMap<PathBuf, BTreeSet<String>>>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    parent: usize,
    children: BTreeMap<String, usize>,
    /// The names of its items, and whether each is private.
    defined: BTreeMap<String, bool>,
    /// What each `use` binds, and whether it is a re-export. A glob binds `*`.
    bindings: Vec<(String, Segments, bool)>,
    /// Every path in the module's code and private `use` lines.
    mentioned: BTreeSet<Segments>,
}

enum Definition {
    Module(usize),
    Item(usize, String),
}

/// The modules of one crate. The first is its root.
struct Modules(Vec<Module>);

/// `root` is a `lib.rs` or `main.rs`.
pub fn imports(root: &Path) -> Graph {
    let mut modules = Modules(Vec::new());
    modules.add(root, root.parent().expect("a file is in a folder"), parse(root), 0);
    let mut graph = Graph::new();
    for (index, module) in modules.0.iter().enumerate() {
        let imported = graph.entry(module.file.clone()).or_default();
        for path in &module.mentioned {
            if let Some(Definition::Item(home, name)) = modules.resolve(index, path, false, &mut Vec::new())
                && modules.0[home].file != module.file
            {
                imported.entry(modules.0[home].file.clone()).or_default().insert(name);
            }
        }
    }
    graph
}

/// Describes each group of more than two files that all reach each other, with the imports inside it.
pub fn circles(graph: &Graph) -> Vec<String> {
    let reached: BTreeMap<_, _> = graph.keys().map(|file| (file, reachable(graph, file))).collect();
    let groups: BTreeSet<Vec<_>> = reached
        .iter()
        .map(|(file, others)| others.iter().copied().filter(|other| reached[other].contains(file)).collect())
        .collect();
    let describe = |group: &Vec<&PathBuf>| {
        let mut text = format!("{} files import each other:\n", group.len());
        for file in group {
            for (other, names) in graph[*file].iter().filter(|(other, _)| group.contains(other)) {
                let other = other.to_string_lossy();
                let other = other.rsplit("src/").next().unwrap_or_default();
                text += &format!("  {} -> {other} {names:?}\n", file.display());
            }
        }
        text
    };
    groups.iter().filter(|group| group.len() > 2).map(describe).collect()
}

fn reachable<'a>(graph: &'a Graph, start: &'a PathBuf) -> BTreeSet<&'a PathBuf> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(file) = pending.pop() {
        if found.insert(file) {
            pending.extend(graph[file].keys());
        }
    }
    found
}

fn parse(file: &Path) -> Vec<Item> {
    let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&source).unwrap_or_else(|error| panic!("{}: {error}", file.display())).items
}

impl Modules {
    /// `folder` holds the files of the module's children.
    fn add(&mut self, file: &Path, folder: &Path, items: Vec<Item>, parent: usize) -> usize {
        let index = self.0.len();
        self.0.push(Module { file: file.to_owned(), parent, ..Module::default() });
        for item in items.into_iter().filter(|item| !is_for_tests(item)) {
            match item {
                Item::Mod(child) => {
                    let name = child.ident.to_string();
                    let folder = folder.join(&name);
                    let own_file = Some(folder.with_extension("rs")).filter(|file| file.exists());
                    let own_file = own_file.unwrap_or_else(|| folder.join("mod.rs"));
                    let child = match child.content {
                        Some((_, items)) => self.add(file, &folder, items, index),
                        None => self.add(&own_file, &folder, parse(&own_file), index),
                    };
                    self.0[index].children.insert(name, child);
                }
                Item::Use(line) => {
                    self.0[index].bind(&line.tree, Vec::new(), !matches!(line.vis, Visibility::Inherited));
                }
                item => {
                    self.0[index].defined.extend(names_in(&item));
                    find_paths(item.to_token_stream(), &mut self.0[index].mentioned);
                }
            }
        }
        index
    }

    /// Follows a path to its first item. `None` for one that leaves the crate. `wants_module` settles whether the
    /// last segment means a module or a function of the same name.
    fn resolve(
        &self,
        mut module: usize,
        path: &[String],
        wants_module: bool,
        seen: &mut Vec<(usize, String, bool)>,
    ) -> Option<Definition> {
        for (index, segment) in path.iter().enumerate() {
            module = match segment.as_str() {
                "crate" => 0,
                "self" => module,
                "super" => self.0[module].parent,
                name => match self.look_up(module, name, wants_module || index + 1 < path.len(), seen)? {
                    Definition::Module(next) => next,
                    item => return Some(item),
                },
            };
        }
        Some(Definition::Module(module))
    }

    /// `seen` is the look-ups that led here, since globs may import each other.
    fn look_up(
        &self,
        index: usize,
        name: &str,
        wants_module: bool,
        seen: &mut Vec<(usize, String, bool)>,
    ) -> Option<Definition> {
        let (module, question) = (&self.0[index], (index, name.to_owned(), wants_module));
        if let Some(child) = module.children.get(name).filter(|_| wants_module) {
            return Some(Definition::Module(*child));
        }
        // Only a type can be followed by `::`, and only types start with a capital.
        if module.defined.contains_key(name) && (!wants_module || name.starts_with(char::is_uppercase)) {
            return Some(Definition::Item(index, name.to_owned()));
        }
        if seen.contains(&question) {
            return None;
        }
        seen.push(question);
        let bound = |wanted| module.bindings.iter().filter(move |(name, ..)| name == wanted);
        let found = if bound(name).next().is_some() {
            bound(name).find_map(|(_, path, _)| self.resolve(index, path, wants_module, seen))
        } else {
            bound("*").find_map(|(_, path, is_export)| match self.resolve(index, path, true, seen)? {
                Definition::Module(from) if !is_export || self.0[from].exports(name) => {
                    self.look_up(from, name, wants_module, seen)
                }
                _ => None,
            })
        };
        seen.pop();
        found
    }
}

impl Module {
    fn bind(&mut self, tree: &UseTree, mut path: Segments, is_export: bool) {
        let name = match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.bind(&next.tree, path, is_export);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.bind(tree, path.clone(), is_export));
            }
            UseTree::Glob(_) => return self.bindings.push(("*".to_owned(), path, is_export)),
            UseTree::Rename(last) => {
                path.push(last.ident.to_string());
                last.rename.to_string()
            }
            UseTree::Name(last) => {
                path.extend((last.ident != "self").then(|| last.ident.to_string()));
                path.last().cloned().unwrap_or_default()
            }
        };
        if !is_export {
            self.mentioned.insert(path.clone());
        }
        self.bindings.push((name, path, is_export));
    }

    fn exports(&self, name: &str) -> bool {
        self.defined.get(name) != Some(&true)
            && self.bindings.iter().all(|(bound, _, is_export)| bound != name || *is_export)
    }
}

fn is_for_tests(item: &Item) -> bool {
    let tokens = item.to_token_stream().into_iter();
    let mut before_body = tokens.take_while(|token| !matches!(token, TokenTree::Ident(_)));
    before_body.any(|token| token.to_string().replace(' ', "") == "[cfg(test)]")
}

/// The names that an item defines, and whether each is private.
fn names_in(item: &Item) -> Vec<(String, bool)> {
    let (name, visibility) = match item {
        Item::Const(it) => (&it.ident, &it.vis),
        Item::Enum(it) => (&it.ident, &it.vis),
        Item::Fn(it) => (&it.sig.ident, &it.vis),
        Item::Static(it) => (&it.ident, &it.vis),
        Item::Struct(it) => (&it.ident, &it.vis),
        Item::Trait(it) => (&it.ident, &it.vis),
        Item::Type(it) => (&it.ident, &it.vis),
        // A macro defines its own name, and the types that its body spells out.
        Item::Macro(it) => {
            let body = it.mac.tokens.to_string();
            let words: Vec<_> = body.split_whitespace().collect();
            let types = words.windows(2).filter(|pair| matches!(pair[0], "enum" | "struct"));
            let names = types.map(|pair| pair[1].to_owned()).chain(it.ident.iter().map(ToString::to_string));
            return names.map(|name| (name, false)).collect();
        }
        _ => return Vec::new(),
    };
    vec![(name.to_string(), matches!(visibility, Visibility::Inherited))]
}

/// Works on tokens, so that it also sees into macro calls.
fn find_paths(tokens: TokenStream, found: &mut BTreeSet<Segments>) {
    let (mut path, mut punctuation) = (Segments::new(), String::new());
    for token in tokens {
        match token {
            TokenTree::Punct(mark) => {
                punctuation.push(mark.as_char());
                continue;
            }
            TokenTree::Ident(name) if punctuation == "::" && !path.is_empty() => path.push(name.to_string()),
            other => {
                found.insert(std::mem::take(&mut path));
                let is_member = punctuation.ends_with('.') && !punctuation.ends_with("..");
                match other {
                    TokenTree::Ident(name) if !is_member => path.push(name.to_string()),
                    TokenTree::Group(group) => find_paths(group.stream(), found),
                    _ => {}
                }
            }
        }
        punctuation.clear();
    }
    found.insert(path);
}

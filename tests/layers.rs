//! The crates and the modules depend on each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// Each library with those that it may use, as `docs/architecture.md` lists them.
const LAYERS: [(&str, &[&str]); 7] = [
    ("model", &[]),
    ("store", &["model"]),
    ("derive", &["model"]),
    ("collector", &["model", "store"]),
    ("proxy", &["model", "store", "collector"]),
    ("analyzer", &["model", "store", "derive"]),
    ("web", &["model", "store", "derive", "analyzer"]),
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn crates() -> impl Iterator<Item = &'static str> {
    LAYERS.iter().map(|(name, _)| *name).chain(["."])
}

fn manifest(folder: &str) -> toml::Table {
    std::fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

#[test]
fn a_crate_uses_only_the_layers_below_it_and_only_the_analyzer_uses_datafusion() {
    let members = manifest(".")["workspace"]["members"].as_array().unwrap().clone();
    for member in members.iter().filter_map(toml::Value::as_str).filter(|member| *member != "sample-traces") {
        let (_, allowed) = LAYERS.iter().find(|(name, _)| *name == member).expect("each crate has a layer");
        let manifest = manifest(member);
        let sections = ["dependencies", "dev-dependencies"].into_iter().filter_map(|name| manifest.get(name));
        for used in sections.flat_map(|section| section.as_table().unwrap().keys()) {
            let is_allowed = match used.strip_prefix("callgauge-") {
                Some(ours) => allowed.contains(&ours),
                None if used == "minicbor" => ["model", "store"].contains(&member),
                None => member == "analyzer" || !used.starts_with("datafusion"),
            };
            assert!(is_allowed, "{member} uses {used}");
        }
    }
}

#[test]
fn only_the_privacy_step_and_the_stores_reader_can_make_redacted_text() {
    let implementation = Regex::new(r"impl\b[^{]*\bScreened for").unwrap();
    let modules = crates().flat_map(|folder| Modules::read(folder).0.into_iter().map(move |module| (folder, module)));
    let makers = modules.filter(|(_, (_, code))| implementation.is_match(code));
    let makers = makers.map(|(folder, (path, _))| format!("{folder}::{}", path.join("::"))).collect_vec();
    assert_eq!(makers, ["store::segment::evidence", "collector::privacy::step"]);
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let circles = crates().filter_map(|folder| Some(format!("{folder}: {}", Modules::read(folder).circle()?)));
    assert_eq!(circles.collect_vec(), [""; 0]);
}

#[test]
fn a_circle_is_seen_through_a_re_export() {
    let modules = |second: &str| {
        let files =
            [("", "mod a; mod b;\npub use a::A;"), ("a", "use crate::b::{B, C};\npub struct A;"), ("b", second)];
        Modules(files.map(|(name, code)| (segments(name), code.to_owned())).into())
    };
    assert_eq!(modules("use super::A;\npub struct B;").circle().unwrap(), "a -> b -> a");
    assert_eq!(modules("use std::fmt;\npub struct B;").circle(), None);
}

/// The names that lead from a crate's root to a module or an item.
type ModulePath = Vec<String>;

/// The code of each module that has a file, without its comments and tests.
struct Modules(BTreeMap<ModulePath, String>);

static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^(pub\S* )?use ([^;]*);").unwrap());
static INLINE_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(::\w+)+").unwrap());

impl Modules {
    fn read(folder: &str) -> Self {
        let source = root().join(folder).join("src");
        let unread = Regex::new(r"(?s)//[^\n]*|#\[cfg\(test\)\]\nmod \w+ \{.*").unwrap();
        let files = walkdir::WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
        let modules = files.filter(|file| file.extension().is_some_and(|ending| ending == "rs")).map(|file| {
            let names = file.strip_prefix(&source).unwrap().with_extension("");
            let names = names.iter().map(|name| name.to_string_lossy().into_owned());
            let path = names.filter(|name| !["mod", "lib", "main"].contains(&name.as_str())).collect_vec();
            (path, unread.replace_all(&std::fs::read_to_string(&file).unwrap(), "").into_owned())
        });
        Self(modules.filter(|(path, _)| !path.contains(&"tests".into())).collect())
    }

    /// The modules whose items this one's code uses. A mere `pub use` is no use.
    fn imports(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        let code = &self.0[module];
        let body = USE.replace_all(code, "");
        let words: BTreeSet<_> = body.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
        let used = uses(code).filter(|(public, path)| !public || words.contains(path.last().unwrap().as_str()));
        let paths = used.map(|(_, path)| path).chain(INLINE_PATH.find_iter(&body).map(|path| segments(path.as_str())));
        paths.filter_map(|path| self.home(module, &path)).filter(|home| home != module).collect()
    }

    /// The module that defines what `path` names in `module`, or `None` if another crate does.
    fn home(&self, module: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let mut at = module.clone();
        for (place, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" | "*" => {}
                _ if self.0.contains_key(&[&at[..], std::slice::from_ref(name)].concat()) => at.push(name.clone()),
                _ if place == 0 => return None,
                _ => return self.definer(at, name),
            }
        }
        Some(at)
    }

    /// Follows the imports of `module` to where its item `name` is defined.
    fn definer(&self, module: ModulePath, name: &str) -> Option<ModulePath> {
        let paths = uses(&self.0[&module]).map(|(_, path)| path).collect_vec();
        if let Some(path) = paths.iter().find(|path| path.last().unwrap() == name) {
            return self.home(&module, path);
        }
        let definition =
            Regex::new(&format!(r"(?m)(struct|enum|fn|const|type|trait) {name}\b|^    {name} ?[{{(]")).unwrap();
        let globs = paths.iter().filter(|path| path.last().unwrap() == "*").filter_map(|path| self.home(&module, path));
        let mut places = [module.clone()].into_iter().chain(globs);
        Some(places.find(|place| definition.is_match(&self.0[place])).unwrap_or(module.clone()))
    }

    fn circle(&self) -> Option<String> {
        let mut imports: BTreeMap<_, _> = self.0.keys().map(|module| (module.clone(), self.imports(module))).collect();
        // Modules that import nothing that is left cannot be in a circle. From any other, a walk ends in one.
        while let Some(leaf) = imports.iter().find(|(_, used)| !used.iter().any(|used| imports.contains_key(used))) {
            imports.remove(&leaf.0.clone());
        }
        let mut walk = vec![imports.keys().next()?];
        while walk.iter().all_unique() {
            walk.extend(imports[walk[walk.len() - 1]].iter().find(|used| imports.contains_key(*used)));
        }
        let last = walk[walk.len() - 1];
        Some(walk.iter().skip_while(|module| **module != last).map(|module| module.join("::")).join(" -> "))
    }
}

/// Each path that the code's `use` lines name, and whether the line is public.
fn uses(code: &str) -> impl Iterator<Item = (bool, ModulePath)> {
    USE.captures_iter(code).flat_map(|line| {
        let (mut prefixes, mut paths) = (vec![String::new()], Vec::new());
        for piece in format!("{},", &line[2]).split_inclusive(['{', ',', '}']) {
            let (text, end) = piece.split_at(piece.len() - 1);
            let path = format!("{}{}", prefixes[prefixes.len() - 1], text.trim().split(" as ").next().unwrap());
            match end {
                "{" => prefixes.push(path),
                _ if text.trim().is_empty() => {}
                _ => paths.push((line.get(1).is_some(), segments(&path))),
            }
            prefixes.pop_if(|_| end == "}");
        }
        paths
    })
}

fn segments(path: &str) -> ModulePath {
    path.split("::").filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

//! Hands each docstring of the type stub to the module, so that `help()` shows them and they are written once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

const STUB: &str = "python/dialogbroker/_native.pyi";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={STUB}");
    let stub = fs::read_to_string(STUB)?;
    let (mut docstrings, mut class, mut name) = (BTreeMap::new(), "", String::new());
    let mut parts = stub.split("\"\"\"");
    while let Some(code) = parts.next() {
        for line in code.lines() {
            let named = |keyword| line.strip_prefix(keyword)?.split(['(', ':']).next();
            match (named("class "), named("    def ")) {
                (Some(found), _) => (class, name) = (found, found.into()),
                (_, Some(method)) => name = format!("{class}.{method}"),
                _ => continue,
            }
            docstrings.insert(name.clone(), String::new());
        }
        if let Some(text) = parts.next() {
            docstrings.insert(name.clone(), Vec::from_iter(text.trim().lines().map(str::trim)).join("\n"));
        }
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    docstrings.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

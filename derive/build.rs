//! Gives the deriver a version that changes with its code, so that no store keeps tables which other rules derived.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // The release stands for the model's part, such as what each class of error means.
    let mut code = env::var("CARGO_PKG_VERSION").unwrap_or_default();
    println!("cargo::rerun-if-changed=src");
    read_code(Path::new("src"), &mut code)?;
    // FNV-1a, since the standard hasher may differ between compilers.
    let version = code.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    fs::write(Path::new(&env::var("OUT_DIR").map_err(io::Error::other)?).join("deriver-version"), version.to_string())
}

/// Leaves out comments and layout.
fn read_code(path: &Path, code: &mut String) -> io::Result<()> {
    if path.is_dir() {
        let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        return paths.iter().try_for_each(|path| read_code(path, code));
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        code.extend(fs::read_to_string(path)?.lines().map(str::trim).filter(|line| !line.starts_with("//")));
    }
    Ok(())
}

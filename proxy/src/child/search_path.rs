//! The `PATH` in which the user's command is sought.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// `uvx` puts the environment that it made for callgauge first in `PATH`. The `python` there has none of the user's
/// packages, so that folder is moved to the end. Gives `None` where `PATH` is already as the user set it.
pub(super) fn corrected() -> Option<OsString> {
    env::var_os("UV")?;
    let active = env::var_os("VIRTUAL_ENV");
    own_environment_last(&env::var_os("PATH")?, &env::current_exe().ok()?, active.as_deref().map(Path::new))
}

/// `active` is the virtual environment that the user chose, by activating it or with `uv run`.
fn own_environment_last(path: &OsStr, program: &Path, active: Option<&Path>) -> Option<OsString> {
    let mut folders: Vec<_> = env::split_paths(path).collect();
    let first = folders.first()?.canonicalize().ok()?;
    let environment = first.parent()?;
    let is_own = program.canonicalize().ok()?.parent()? == first && environment.join("pyvenv.cfg").is_file();
    let is_chosen = active.and_then(|active| active.canonicalize().ok()).is_some_and(|active| active == environment);
    if !is_own || is_chosen {
        return None;
    }
    folders.rotate_left(1);
    env::join_paths(folders).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_python_that_uvx_made_for_callgauge_does_not_hide_the_users() {
        let environment = tempfile::tempdir().unwrap();
        let (root, bin) = (environment.path(), environment.path().join("bin"));
        let program = bin.join("callgauge");
        fs::create_dir(&bin).unwrap();
        fs::write(&program, "").unwrap();
        let path = |first: &Path, second: &Path| env::join_paths([first, second]).unwrap();
        let (ours_first, ours_last) = (path(&bin, Path::new("/usr/bin")), path(Path::new("/usr/bin"), &bin));

        assert_eq!(own_environment_last(&ours_first, &program, None), None, "it is no virtual environment");
        fs::write(root.join("pyvenv.cfg"), "").unwrap();
        assert_eq!(own_environment_last(&ours_first, &program, None), Some(ours_last.clone()));
        assert_eq!(own_environment_last(&ours_first, &program, Some(Path::new("/usr"))), Some(ours_last.clone()));
        assert_eq!(own_environment_last(&ours_first, &program, Some(root)), None, "the user chose it");
        assert_eq!(own_environment_last(&ours_last, &program, None), None);
    }
}

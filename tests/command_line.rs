//! What every command has in common: help, completions and the version.

use crate::support::Scratch;

/// Each command's name and help.
fn helps() -> Vec<(String, String)> {
    let scratch = Scratch::new();
    let help = |arguments: &[&str]| {
        let output = scratch.command().env_clear().args(arguments).arg("--help").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(|name| (name.to_owned(), help(&[name]))).collect()
}

#[test]
fn every_commands_help_has_an_example() {
    let helps = helps();
    assert!(helps.len() > 15);
    for (name, help) in helps {
        assert!(help.split("Example").nth(1).is_some_and(|examples| examples.contains("callgauge ")), "{name}");
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let script = Scratch::new().run(&["completions", "bash"]);
    assert!(script.contains("rotate-key") && script.contains("--otlp-grpc"));
}

#[test]
fn the_version_is_the_packages() {
    assert_eq!(Scratch::new().run(&["--version"]).trim(), concat!("callgauge ", env!("CARGO_PKG_VERSION")));
}

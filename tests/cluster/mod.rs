//! `callgauge cluster` and `--cluster`. `.ci/cluster` runs the tests that need the feature.

#[cfg(feature = "cluster")]
mod processes;
#[cfg(feature = "cluster")]
mod queries;

#[test]
#[cfg(not(feature = "cluster"))]
fn a_build_without_the_feature_says_how_to_get_it() {
    let scratch = crate::support::Scratch::new();
    let on_cluster = "--cluster=http://127.0.0.1:50050";
    for command in [&["cluster", "scheduler"][..], &["report", on_cluster], &["sql", "SELECT 1", on_cluster]] {
        assert!(scratch.refuse(command).contains("--features cluster"));
    }
}

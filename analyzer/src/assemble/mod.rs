mod model;

use callgauge_store::{Catalog, Group, Time};
pub use model::*;

pub fn assemble<'a>(_group: Group<'a>, _catalog: &'a Catalog, _now: Time) -> Vec<Run<'a>> {
    Vec::new()
}

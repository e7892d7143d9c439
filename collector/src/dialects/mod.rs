use bumpalo::Bump;

use crate::observation::Observation;
use crate::record::{Record, Scope};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {}

pub struct Dialects;

impl Dialects {
    pub fn new(_mappings: &[Mapping]) -> Self {
        Self
    }

    pub fn observe<'a>(&self, _scope: &Scope<'a>, record: &Record<'a>, _arena: &'a Bump) -> Observation<'a> {
        Observation { name: record.name, attributes: record.attributes.to_vec(), ..Observation::default() }
    }
}

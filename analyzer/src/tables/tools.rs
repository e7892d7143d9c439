//! The table `tools`, from the catalogue.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use callgauge_model::{Catalog, Definition, Redacted, Time};
use callgauge_store::{JointSnapshot, Part};
use foldhash::HashSet;

use super::TEAM;
use callgauge_derive::tables::*;
use callgauge_derive::tiers;

table! {
    /// One version of a tool's definition, as one service used it.
    pub struct Tools(definition: &Definition, service: Option<&Redacted>, first_seen: Option<Time>) {
        /// The service; null for a definition that only `--tools` supplied.
        service: Name = service,
        /// The tool.
        tool: Name = &definition.tool,
        /// Joins `calls`.
        definition_hash: Name = definition.hash,
        /// The description that the model was given.
        description: Name = definition.description.as_ref(),
        /// As JSON text.
        input_schema: Name = definition.input_schema.as_ref(),
        /// As JSON text.
        output_schema: Name = definition.output_schema.as_ref(),
        of_tier: TierColumns = tiers::judge(&definition.tool, &definition.annotations),
        /// MCP's `readOnlyHint`; null where it is absent.
        read_only: Flag = definition.annotations.read_only,
        /// MCP's `destructiveHint`.
        destructive: Flag = definition.annotations.destructive,
        /// MCP's `idempotentHint`.
        idempotent: Flag = definition.annotations.idempotent,
        /// MCP's `openWorldHint`.
        open_world: Flag = definition.annotations.open_world,
        /// When the service first used this version.
        first_seen: Instant = first_seen,
    }
}

/// A batch for each store of the snapshot.
pub fn tools(snapshot: &JointSnapshot) -> Result<Vec<RecordBatch>, ArrowError> {
    let of_store = |part: &Part| {
        let own = of_catalog(part.snapshot.catalog())?;
        if !snapshot.scope().has_teams() {
            return Ok(own);
        }
        let team: ArrayRef = Arc::new(StringViewArray::from(vec![part.team.as_deref(); own.num_rows()]));
        let fields = [&own.schema().fields()[..], &[Arc::new(Field::new(TEAM, DataType::Utf8View, true))]].concat();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), [own.columns(), &[team]].concat())
    };
    snapshot.parts().iter().map(of_store).collect()
}

fn of_catalog(catalog: &Catalog) -> Result<RecordBatch, ArrowError> {
    let mut first_seen = BTreeMap::new();
    for seen in catalog.usage.values() {
        if let Some(definition) = catalog.definitions.get(&seen.definition) {
            let time = first_seen.entry((&definition.tool, definition.hash, seen.service.as_ref()));
            let time = time.or_insert(Some(seen.first_seen));
            *time = Some(seen.first_seen).min(*time);
        }
    }
    let sighted: HashSet<_> = first_seen.keys().map(|(_, hash, _)| *hash).collect();
    let unsighted = catalog.definitions.values().filter(|definition| !sighted.contains(&definition.hash));
    first_seen.extend(unsighted.map(|definition| ((&definition.tool, definition.hash, None), None)));

    let mut table = Tools::default();
    for ((_, hash, service), time) in first_seen {
        table.put(&catalog.definitions[&hash], service, time);
    }
    RecordBatch::try_new(schema_of(&columns_of::<Tools>()), arrays_of(&mut table))
}

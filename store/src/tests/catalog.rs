//! Catalogue entries go with the last run that uses them.

use super::memory::{Disk, Event, Memory};
use super::*;

const SCHEMA: Hash = Hash([99; 8]);

fn hash(number: u8) -> Hash {
    Hash([number; 8])
}

fn usage(definition: u8, service: Option<&str>, version: Option<&str>) -> Entry {
    let (service, version) = (service.map(made_up), version.map(made_up));
    Entry::UsageRecord(UsageRecord { definition: hash(definition), service, version, ..UsageRecord::default() })
}

fn definition(number: u8) -> Entry {
    let tool = Redacted::literal("pay");
    Entry::Definition(Definition { hash: hash(number), tool, schema_hash: Some(SCHEMA), ..Definition::default() })
}

/// A run of `version` that offers one definition, in a list with that number plus 100, and the entries that it needs.
fn offering(trace: u64, number: u8, version: &str, time: Time) -> Batch {
    let list = hash(100 + number);
    let tools = vec![(Redacted::literal("pay"), Some(hash(number)))];
    let entries = vec![
        Entry::Toolset(Toolset { hash: list, tools, incomplete: false }),
        definition(number),
        usage(number, Some(UsageRecord::UNNAMED_SERVICE), Some(version)),
    ];
    let origin = Arc::new(Origin { version: Some(made_up(version)), ..Origin::default() });
    let facts = Facts { offered: Some(list), ..Facts::default() };
    Batch { entries, ..batch([Evidence { origin, facts, ..span(trace, 1, time) }]) }
}

fn checked_by(definitions: &[u8], row: Evidence) -> Evidence {
    let checks = definitions.iter().map(|number| SchemaCheck { definition: hash(*number), violations: Vec::new() });
    let arguments = Arguments { checks: checks.collect(), ..Arguments::default() };
    let execution = Some(Box::new(Execution { arguments, ..Execution::default() }));
    Evidence { facts: Facts { execution, ..Facts::default() }, ..row }
}

fn definitions(catalog: &Catalog) -> Vec<u8> {
    catalog.definitions.keys().map(|hash| hash.0[0]).sorted().collect()
}

#[tokio::test]
async fn retention_takes_the_entries_of_expired_runs_and_leaves_what_the_user_gave() {
    let (mut local, later) = (Local::new(), START.plus(10 * DAY));
    let given = vec![definition(9), usage(9, None, None), Entry::TaskLabel(Label::default())];
    for batch in [offering(1, 1, "old", START), offering(2, 2, "old", START), offering(3, 2, "new", later)] {
        local.open().writer().append(batch).await.unwrap();
    }
    local.open().writer().append(Batch { entries: given, ..Batch::default() }).await.unwrap();
    local.compact(later).await;
    assert_eq!(local.open().catalog().await.unwrap().entries().count(), 10);

    local.settings.retention = Some(Period(7 * DAY));
    local.compact(later).await;
    let catalog = local.open().catalog().await.unwrap();
    assert_eq!(definitions(&catalog), [2, 9]);
    assert_eq!(catalog.toolsets.keys().collect_vec(), [&hash(102)]);
    assert_eq!(catalog.usage.values().filter_map(|seen| seen.version.as_deref()).collect_vec(), ["new"]);
    assert_eq!((catalog.task_labels.len(), local.files(".catalog").len()), (1, 1));
}

#[tokio::test]
async fn a_definition_that_only_gave_another_run_a_verdict_leaves_just_the_hash_of_its_schema() {
    let (mut local, later) = (Local::new(), START.plus(10 * DAY));
    for batch in [offering(1, 1, "1", START), offering(2, 2, "1", START), offering(3, 3, "1", later)] {
        local.open().writer().append(batch).await.unwrap();
    }
    // Run 3 has a definition of its own. Run 4 has none, and so uses the likeliest.
    local.append([checked_by(&[1], span(3, 2, later)), checked_by(&[2, 1], span(4, 1, later))]).await;
    local.settings.retention = Some(Period(7 * DAY));
    local.compact(later).await;
    let catalog = local.open().catalog().await.unwrap();
    assert_eq!((definitions(&catalog), catalog.schema_of(hash(1))), (vec![2, 3], Some(SCHEMA)));

    local.compact(later.plus(10 * DAY)).await;
    assert_eq!(*local.open().catalog().await.unwrap(), Catalog::default());
}

#[tokio::test]
async fn an_entry_that_a_writer_relies_on_during_a_compaction_stays() {
    let (disk, later) = (Disk::default(), START.plus(10 * DAY));
    let settings = Settings { retention: Some(Period(7 * DAY)), ..Settings::default() };
    let gates = [Memory::new(disk.clone()), Memory::new(disk)];
    let [compactor, writer] = gates.clone().map(|gate| Store::on(gate, None, settings.clone(), Sizes::default()));
    writer.writer().append(offering(1, 1, "1", START)).await.unwrap();
    compactor.compact(deriver(), START).await.unwrap();

    // Just after the compaction has listed the inbox, a run comes without its entries.
    let relying = Batch { entries: Vec::new(), ..offering(2, 1, "1", later) };
    let write = move || block_on(writer.writer().append(relying)).unwrap();
    *lock(&gates[0].script) = Some((2, Event::Interruption(Box::new(write))));
    assert_eq!(compactor.compact(deriver(), later).await.unwrap().rows_expired, 1);
    assert_eq!(compactor.catalog().await.unwrap().entries().count(), 3);
}

#[tokio::test]
async fn the_definitions_of_an_erased_run_are_in_no_file_and_do_not_come_back() {
    let local = Local::new();
    let store = local.open();
    for batch in [offering(1, 1, "1", START), offering(2, 2, "1", START)] {
        store.writer().append(batch).await.unwrap();
    }
    let wanted = Forget { ids: vec![trace(1).to_string()], ..Forget::default() };
    store.erase(&store.find_runs(wanted, deriver(), START).await.unwrap(), deriver(), START).await.unwrap();
    assert_eq!((definitions(&store.catalog().await.unwrap()), local.files(".catalog").len()), (vec![2], 1));

    store.writer().append(offering(1, 1, "1", START)).await.unwrap();
    assert_eq!(definitions(local.snapshot().await.catalog()), [2]);
    local.compact(START).await;
    assert_eq!(definitions(&store.catalog().await.unwrap()), [2]);
}

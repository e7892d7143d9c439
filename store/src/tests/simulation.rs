//! Processes write, label, compact, erase, expire and read on one disk, while their operations fail and interleave.
//! One seed decides it all. In some seeds the store is of format 1 for a time, or the processes are of two releases.

use std::sync::Mutex;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::memory::{Disk, Event, Memory};
use super::model::{Contents, Model};
use super::*;
use crate::manifest::Manifest;

const STEPS: usize = 50;
const PROCESSES: usize = 3;
const RETENTION: Duration = Duration::from_secs(240);
/// Small, so that chunks, splits, merges, partitions and sealing all happen.
const SIZES: Sizes =
    Sizes { chunk_rows: 32, sealed_rows: 96, day: Duration::from_secs(1), spare_keys: 0, pruning_wait: Duration::ZERO };
/// The step at which a store that began in format 1 is handed to today's release.
const CONVERSION_STEP: usize = 15;

#[derive(Clone)]
struct Process {
    store: Store,
    gate: Arc<Memory>,
}

impl Process {
    fn start(disk: &Disk) -> Self {
        let gate = Memory::new(disk.clone());
        Self { store: Store::on(gate.clone(), None, Settings::default(), SIZES), gate }
    }
}

struct State {
    random: StdRng,
    now: Time,
    model: Model,
    processes: Vec<Process>,
    /// Earlier snapshots that must still be readable, each with when it was taken and what it held.
    held: Vec<(Time, Snapshot, Contents)>,
}

#[derive(Clone)]
struct World {
    seed: u64,
    disk: Disk,
    state: Arc<Mutex<State>>,
}

async fn contents(snapshot: &Snapshot) -> Result<Contents, String> {
    Ok((evidence(snapshot).await?, lines(snapshot).await?))
}

impl World {
    fn new(seed: u64) -> Self {
        let disk = Disk::default();
        let processes = (0..PROCESSES).map(|_| Process::start(&disk)).collect();
        let random = StdRng::seed_from_u64(seed);
        let state = State { random, now: START, model: Model::default(), processes, held: Vec::new() };
        Self { seed, disk, state: Arc::new(Mutex::new(state)) }
    }

    fn below(&self, limit: u64) -> u64 {
        lock(&self.state).random.random_range(0..limit)
    }

    fn now(&self) -> Time {
        lock(&self.state).now
    }

    fn store(&self, process: usize) -> Store {
        lock(&self.state).processes[process].store.clone()
    }

    /// In odd seeds one process is of a later release. In every other such seed, that release has added a column.
    fn deriver(&self, process: usize) -> Arc<dyn Deriver> {
        let version = if process == 1 && self.seed % 2 == 1 { 2 } else { 1 };
        Arc::new(Describer { version, readable_from: if self.seed % 4 == 3 { version } else { 1 } })
    }

    fn occasion(&self) -> Occasion {
        [Occasion::Upkeep, Occasion::AfterWrite, Occasion::Request][self.below(3) as usize]
    }

    fn begins_in_format_1(&self) -> bool {
        self.seed % 4 == 2
    }

    /// Puts the store into format 1, which has no partitions, and keeps its tombstones in its one manifest.
    fn go_back_to_format_1(&self) {
        let mut manifest = Manifest::clone(&block_on(self.store(0).storage.latest_manifest()).unwrap());
        let mut disk = lock(&self.disk);
        for at in 0..manifest.segments.len() {
            let segment = manifest.segment_mut(at);
            // An index of format 1 has another layout, and a sealed segment moves to the one folder that there was.
            let stem = segment.stem.replace("sealed/", "segments/");
            (segment.format, segment.partition, segment.roll_ups, segment.stem) = (0, None, None, stem);
            (segment.seams, segment.days, segment.index.contents) = Default::default();
            for file in segment.files_mut() {
                let content = disk[&file.name].clone();
                file.name = file.name.replace("sealed/", "segments/");
                disk.insert(file.name.clone(), content);
            }
        }
        disk.retain(|name, _| !name.starts_with("partitions"));
        (manifest.number, manifest.partitions, manifest.tombstones) = (manifest.number + 1, Default::default(), None);
        let mut root = serde_json::to_value(&manifest).unwrap();
        root["forgotten"] = serde_json::to_value(&manifest.forgotten).unwrap();
        let checksum = crate::layout::checksum(root.to_string().as_bytes());
        let root = format!(r#"{{"format":1,"checksum":{checksum},"manifest":{root}}}"#);
        disk.insert(crate::layout::manifest_names(manifest.number)[0].clone(), root.into());
        lock(&self.state).held.clear();
    }

    /// The model cannot tell how a trace that was split stays filed once a part of it has gone, and a run that is named
    /// after a trace would be erased with that trace. So a seed has either such runs or removals.
    fn removes(&self) -> bool {
        !self.seed.is_multiple_of(3)
    }

    fn expires(&self) -> bool {
        self.seed % 3 == 2
    }

    /// Ids are drawn from few, so many rows are late or resent. A fuller copy may have another anchor.
    fn row(&self) -> Evidence {
        let (trace_number, id, fullness) = (1 + self.below(40), 1 + self.below(4), self.below(3));
        let mut fixed = StdRng::seed_from_u64(self.seed << 32 | trace_number << 16 | id << 8 | fullness);
        let mut row = span(trace_number, id, START.plus(SIZES.day * (trace_number % 3) as u32));
        row.end = self.now().minus(Duration::from_secs(self.below(400)));
        row.arrival = self.now();
        row.source = if id == 4 { Source::Log } else { Source::Span };
        row.facts.task_id = (id == 2).then(|| made_up(&format!("task-{}", trace_number % 4)));
        row.facts.offered = (id == 3).then_some(Hash([trace_number as u8 % 3; 8]));
        row.facts.attributes = vec![Attribute::default(); fullness as usize];
        let name = format!("name-{}", fixed.random_range(0..5));
        match fixed.random_range(0..16) {
            _ if self.removes() && id == 2 && trace_number % 3 == 0 => {
                anchored(AnchorKind::Run, &format!("run-name-{}", trace_number % 5), row)
            }
            0 if !self.removes() => anchored(AnchorKind::Run, &format!("run-{name}"), row),
            1 => anchored(AnchorKind::Conversation, &name, row),
            2 | 3 => anchored(AnchorKind::Session, &name, row),
            4 if !self.removes() => anchored(AnchorKind::Run, &trace(fixed.random_range(1..9)).to_string(), row),
            5 | 6 => Evidence { anchor: Anchor { kind: AnchorKind::Trace, id: None }, ..row },
            _ => row,
        }
    }

    /// A label that lies in a trace, or one that waits under the name of a run or a session.
    fn label(&self) -> Evidence {
        let (id, name) = (100 + self.below(1 << 32), self.below(10));
        let label = |trace| Evidence { source: Source::Label, arrival: self.now(), ..span(trace, id, Time(0)) };
        match self.below(2) {
            0 => label(1 + self.below(40)),
            _ => {
                let id = format!("{}name-{}", if name < 5 { "run-" } else { "" }, name % 5);
                anchored(AnchorKind::Session, &id, label(100 + name))
            }
        }
    }

    fn entry(&self) -> Option<Entry> {
        let task_id = Some(made_up(&format!("task-{}", self.below(4))));
        match self.below(8) {
            0 => Some(Entry::Toolset(Toolset { hash: Hash([self.below(3) as u8; 8]), ..Toolset::default() })),
            1 | 2 => Some(Entry::TaskLabel(Label { task_id, time: Time(self.below(1000) as i64), ..Label::default() })),
            _ => None,
        }
    }

    /// Runs `action` with something going wrong at one of its first `passes` through the gate. Gives whether it succeeded.
    fn troubled<T>(
        &self,
        process: usize,
        passes: u64,
        interruption: impl FnOnce(&World, usize) + Send + 'static,
        action: impl AsyncFnOnce(Store) -> Result<T>,
    ) -> Option<T> {
        let (world, other) = (self.clone(), (process + 1) % PROCESSES);
        let (event, harmless) = match self.below(4) {
            0 => (Event::Crash, false),
            1 => (Event::Fail, false),
            _ => (Event::Interruption(Box::new(move || interruption(&world, other))), true),
        };
        let Process { store, gate } = lock(&self.state).processes[process].clone();
        *lock(&gate.script) = Some((self.below(passes) as u32, event));
        let result = block_on(action(store));
        if matches!(lock(&gate.script).take(), Some((0, Event::Crash))) {
            lock(&self.state).processes[process] = Process::start(&self.disk);
        }
        result.inspect_err(|error| assert!(!harmless && matches!(error, Error::Io { .. }), "{error}")).ok()
    }

    fn write(&self, process: usize, with_trouble: bool) {
        let evidence = (0..self.below(24)).map(|_| if self.below(8) == 0 { self.label() } else { self.row() });
        let evidence = evidence.collect_vec();
        let entry = self.entry();
        let entries = lock(&self.state).model.entries_to_send(&evidence, entry);
        let batch = || Batch { evidence: evidence.iter().cloned().collect(), entries: entries.clone() };
        let send = async |store: Store| store.writer().append(batch()).await;
        if !with_trouble || self.troubled(process, 7, World::compact, send).is_none() {
            // As a sender does, and through another collector.
            block_on(send(self.store((process + usize::from(with_trouble)) % PROCESSES))).unwrap();
        }
        lock(&self.state).model.add(&evidence, &entries);
    }

    fn compact(&self, process: usize) {
        block_on(self.store(process).compact_for(self.occasion(), self.deriver(process), self.now())).unwrap();
    }

    /// At its longest, this frees the number of the manifest that the interrupted compactor is about to create.
    fn overtake(&self, process: usize) {
        for _ in 0..1 + self.below(2) * 5 {
            self.write(process, false);
            self.compact(process);
        }
    }

    fn erase(&self, process: usize) {
        let groups = lock(&self.state).model.groups();
        let Some((name, group)) = groups.iter().nth(self.below(groups.len() as u64 + 1) as usize) else { return };
        let erase = async |store: Store| {
            let wanted = Forget { ids: vec![name.clone()], ..Forget::default() };
            let matches = store.find_runs(wanted, self.deriver(process), self.now()).await?;
            store.erase(&matches, self.deriver(process), self.now()).await
        };
        if self.troubled(process, 120, World::compact, erase).is_none() {
            block_on(erase(self.store(process))).unwrap();
        }
        let mut state = lock(&self.state);
        state.model.forget(group);
        state.held.clear();
        let stored = lock(&self.disk).clone();
        for (file, content) in stored.iter().filter(|(file, _)| file.ends_with(".evidence.parquet")) {
            let batches = ParquetRecordBatchReaderBuilder::try_new(content.clone()).unwrap().build().unwrap();
            let mut rows = batches.flat_map(|batch| decode_evidence(&batch.unwrap()).unwrap());
            assert!(rows.all(|row| group.evidence.iter().all(|gone| gone.trace_id != row.trace_id)), "left in {file}");
        }
        let catalog = block_on(Process::start(&self.disk).store.catalog()).unwrap();
        assert!(self.expires() || catalog.toolsets.keys().all(|hash| state.model.used_lists().contains(hash)));
    }

    /// Retention may leave a run a little longer, so the model follows the store once its choice has been checked.
    fn expire(&self, process: usize) {
        self.compact(process);
        let now = self.now();
        let expire = async |_| {
            let gate = lock(&self.state).processes[process].gate.clone();
            let settings = Settings { retention: Some(Period(RETENTION)), ..Settings::default() };
            Store::on(gate, None, settings, SIZES).compact_for(self.occasion(), self.deriver(process), now).await
        };
        if self.troubled(process, 80, World::compact, expire).is_none() {
            block_on(expire(self.store(process))).unwrap();
        }
        let left = block_on(async { evidence(&self.store(process).snapshot(deriver(), now).await.unwrap()).await });
        let (left, model) = (left.unwrap(), &mut lock(&self.state).model);
        for (name, group) in model.groups() {
            let records = group.evidence.iter().filter(|row| row.source != Source::Label);
            let ended = records.map(|row| row.start.max(row.end)).max();
            let expires = ended.or(group.evidence.iter().map(|row| row.arrival).max()).unwrap().plus(RETENTION);
            if left.contains(&group.evidence[0]) {
                assert!(now <= expires.plus(RETENTION / 24), "{name} is overdue");
            } else {
                assert!(expires < now, "{name} went early");
                model.remove(&group);
            }
        }
    }

    fn read(&self, process: usize) {
        let now = self.now();
        let take = async |store: Store| store.snapshot(self.deriver(process), now).await;
        let Some(snapshot) = self.troubled(process, 16, World::compact, take) else { return };
        let model = lock(&self.state).model.clone();
        let expected = model.contents(now);
        assert_eq!(block_on(contents(&snapshot)).unwrap(), expected);
        for (name, group) in model.groups().into_iter().skip(self.below(30) as usize).take(1) {
            assert_eq!(block_on(snapshot.groups_of(&name)).unwrap()[0], group);
        }
        lock(&self.state).held.push((now, snapshot, expected));
    }

    fn step(&self) {
        let process = self.below(PROCESSES as u64) as usize;
        let now = self.now().plus(Duration::from_secs(1 + self.below(90)));
        lock(&self.state).now = now;
        match self.below(16) {
            0..7 => self.write(process, true),
            7..12 => {
                let compact = async |store: Store| store.compact_for(self.occasion(), self.deriver(process), now).await;
                self.troubled(process, 150, World::overtake, compact);
            }
            12 | 13 if self.removes() => self.erase(process),
            14 | 15 if self.expires() => self.expire(process),
            _ => {}
        }
        self.read(self.below(PROCESSES as u64) as usize);

        let grace = Settings::default().grace.0;
        let over = lock(&self.state).held.extract_if(.., |held| held.0.plus(grace - OPEN / 3) < now).next();
        // A late trace of an erased run is erased too, and the files that held part of it get no grace.
        let is_spared = |manifest: &Manifest| {
            let latest = block_on(self.store(process).storage.latest_manifest()).unwrap();
            latest.forgotten.is_subset(&manifest.forgotten) && !manifest.segments.iter().any(|it| it.pending_purge)
        };
        if let Some((_, snapshot, expected)) =
            over.filter(|held| held.0.plus(grace) > now && is_spared(held.1.manifest()))
        {
            let mut files = snapshot.manifest().segments.iter().flat_map(|segment| segment.files());
            assert!(files.all(|file| file.held.is_some() || lock(&self.disk).contains_key(&file.name)));
            assert_eq!(block_on(contents(&snapshot)).unwrap(), expected);
        }
    }
}

#[test]
fn every_snapshot_equals_the_model_whatever_fails_or_interleaves() {
    simulate(0..6);
}

#[test]
#[ignore = "takes minutes; run it after a change to the protocol"]
fn so_it_does_with_many_more_seeds() {
    simulate(6..200);
}

fn simulate(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        let world = World::new(seed);
        let mut has_sealed = false;
        for step in 0..STEPS {
            if step == CONVERSION_STEP && world.begins_in_format_1() {
                world.go_back_to_format_1();
            }
            world.step();
            has_sealed |= lock(&world.disk).keys().any(|name| name.starts_with("partitions"));
        }
        assert!(has_sealed);

        // Nothing that a failure left behind stays for good.
        world.write(0, false);
        world.compact(0);
        for _ in 0..3 {
            let later = world.now().plus(DAY);
            lock(&world.state).now = later;
            block_on(world.store(1).compact(world.deriver(1), later)).unwrap();
        }
        if world.expires() {
            world.expire(2);
            assert_eq!(block_on(world.store(2).catalog()).unwrap().toolsets.len(), 0);
            let later = world.now().plus(DAY);
            lock(&world.state).now = later;
            block_on(world.store(1).compact(world.deriver(1), later)).unwrap();
        }
        let now = world.now();
        let snapshot = block_on(Process::start(&world.disk).store.snapshot(deriver(), now)).unwrap();
        assert_eq!(block_on(contents(&snapshot)).unwrap(), lock(&world.state).model.contents(now));
        let stored = lock(&world.disk).keys().filter(|name| !name.starts_with("manifests")).cloned().collect_vec();
        let submanifests = snapshot.manifest().submanifest_stems().flat_map(crate::layout::with_copy);
        let listed = snapshot.manifest().files().map(|file| file.name.clone()).chain(submanifests);
        assert_eq!(stored, listed.sorted().collect_vec());

        // The two releases leave each other's work alone.
        let latest = || block_on(world.store(0).storage.latest_manifest()).unwrap();
        let (settled, newest) = (latest(), world.deriver(1).tables()[0].version);
        assert!(settled.segments.iter().all(|it| it.format == FORMAT && it.derived()[0].version == newest));
        [0, 1, 0].into_iter().for_each(|process| world.compact(process));
        assert_eq!(latest().number, settled.number);
    }
}

#[test]
fn a_compaction_may_die_at_each_of_its_operations_in_turn() {
    let world = World::new(1);
    world.write(0, false);
    world.compact(0);
    (0..3).for_each(|_| world.write(0, false));
    let expected = lock(&world.state).model.contents(START);
    for passes in 0.. {
        let disk = Arc::new(Mutex::new(lock(&world.disk).clone()));
        let (dying, next) = (Process::start(&disk), Process::start(&disk).store);
        *lock(&dying.gate.script) = Some((passes, Event::Crash));
        let finished = block_on(dying.store.compact(deriver(), START)).is_ok();
        for _ in 0..2 {
            let snapshot = block_on(next.snapshot(deriver(), START)).unwrap();
            assert_eq!(block_on(contents(&snapshot)).unwrap(), expected, "at {passes}");
            block_on(next.compact(deriver(), START)).unwrap();
        }
        if finished {
            assert!(passes > 20);
            break;
        }
    }
}

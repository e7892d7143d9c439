//! The names of a store's files, each written and read in one place.

use callgauge_model::Hash;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::{Error, Result};

/// The version of the stored format. Every file holds it.
pub const FORMAT: u32 = 2;
/// The key of the format's version in a Parquet footer.
pub(crate) const FORMAT_KEY: &str = "callgauge.format";

pub(crate) const INBOX: &str = "inbox";
pub(crate) const MANIFESTS: &str = "manifests";
/// The folder of the open segments and of the catalogue.
pub(crate) const SEGMENTS: &str = "segments";
pub(crate) const SEALED: &str = "sealed";
/// The folder of the submanifests.
pub(crate) const PARTITIONS: &str = "partitions";
pub(crate) const FOLDERS: [&str; 5] = [INBOX, MANIFESTS, SEGMENTS, SEALED, PARTITIONS];
pub(crate) const PROBE: &str = "probe";

pub(crate) fn check_format(file: String, found: u32) -> Result<()> {
    (found <= FORMAT).then_some(()).ok_or(Error::NewerFormat { file, found, supported: FORMAT })
}

/// What every Parquet file of the store has in common.
pub(crate) fn parquet_properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(vec![KeyValue::new(FORMAT_KEY.into(), FORMAT.to_string())]))
}

/// An unkeyed hash, to notice damage and to look names up.
pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes).as_bytes();
    u64::from_be_bytes([a, b, c, d, e, f, g, h])
}

/// The names of a manifest and of its copy. The first commits it. The copy is read if the first is lost or damaged.
pub(crate) fn with_copy(stem: &str) -> [String; 2] {
    ["json", "copy.json"].map(|ending| format!("{stem}.{ending}"))
}

pub(crate) fn manifest_names(number: u32) -> [String; 2] {
    with_copy(&format!("{MANIFESTS}/{number:010}"))
}

pub(crate) fn manifest_number(name: &str) -> Option<u32> {
    let number = within(MANIFESTS, name)?.split_once('.')?.0.parse().ok()?;
    manifest_names(number).iter().any(|own| own == name).then_some(number)
}

/// Makes a stem, which is what the names of one segment's files start with. It has the number of the manifest that is
/// to publish them, and a random part that keeps competing compactions apart.
pub(crate) fn new_stem(folder: &str, manifest: u32) -> Result<String> {
    Ok(format!("{folder}/{manifest:010}-{:016x}", getrandom::u64().map_err(Error::internal)?))
}

/// A file's stem and the manifest number in it. `None` for a file that the store did not write.
pub(crate) fn stem_of(name: &str) -> Option<(&str, u32)> {
    let (stem, _) = name.split_once('.')?;
    let (number, random) =
        [SEGMENTS, SEALED, PARTITIONS].iter().find_map(|folder| within(folder, stem))?.split_once('-')?;
    random.parse::<Hash>().ok()?;
    Some((stem, number.parse().ok()?))
}

fn within<'a>(folder: &str, name: &'a str) -> Option<&'a str> {
    name.strip_prefix(folder)?.strip_prefix('/')
}

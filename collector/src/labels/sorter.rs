//! An external merge sort, for more values than memory holds.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;

use itertools::{Either, Itertools};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The bytes that a sorter holds in memory.
const HELD: usize = if cfg!(test) { 1 << 10 } else { 8 << 20 };
/// A small window, as a power of two, keeps zstd small while all the blocks are read at once.
const WINDOW_LOG: u32 = 15;

/// Values with their keys. Those that do not fit in memory lie in sorted blocks of a temporary file, which has no name
/// and goes with the process.
pub struct Sorter<T> {
    /// Each held value's key, and where its JSON lies.
    held: Vec<(u128, Range<usize>)>,
    json: Vec<u8>,
    file: Option<File>,
    /// Where each block lies in the file, and how many values it has.
    blocks: Vec<(Range<u64>, usize)>,
    values: PhantomData<fn(T) -> T>,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { held: Vec::new(), json: Vec::new(), file: None, blocks: Vec::new(), values: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned + Send> Sorter<T> {
    pub fn push(&mut self, key: u128, value: &T) -> io::Result<()> {
        let start = self.json.len();
        serde_json::to_writer(&mut self.json, value)?;
        self.held.push((key, start..self.json.len()));
        if self.json.len() + size_of_val(&self.held[..]) > HELD { self.spill() } else { Ok(()) }
    }

    /// Gives the values by rising key. Those with equal keys keep their order.
    pub fn sorted(&mut self) -> Box<dyn Iterator<Item = io::Result<(u128, T)>> + Send + '_> {
        self.held.sort_by_key(|(key, _)| *key);
        let Self { held, json, file, blocks, .. } = &*self;
        let held = held.iter().map(|(key, at)| Ok((*key, serde_json::from_slice(&json[at.clone()])?)));
        let blocks = file.iter().cartesian_product(blocks).map(|(file, (bytes, count))| {
            let mut block = zstd::Decoder::new(Block { file, bytes: bytes.clone() }).map(BufReader::new);
            Either::Left((0..*count).map(move |_| read_value(block.as_mut().map_err(|error| error.kind())?)))
        });
        let sources = blocks.chain([Either::Right(held)]).enumerate();
        let merged =
            sources.map(|(number, values)| values.map(move |value| (number, value))).kmerge_by(|one, other| {
                // An error has no key, and so comes first.
                let place =
                    |(number, value): &(usize, io::Result<(u128, T)>)| (value.as_ref().ok().map(|v| v.0), *number);
                place(one) < place(other)
            });
        Box::new(merged.map(|(_, value)| value))
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_by_key(|(key, _)| *key);
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut file = &*self.file.insert(file);
        let start = file.seek(SeekFrom::End(0))?;
        let mut encoder = zstd::Encoder::new(file, 1)?;
        encoder.window_log(WINDOW_LOG)?;
        let mut block = BufWriter::new(encoder);
        for (key, at) in &self.held {
            block.write_all(&key.to_le_bytes())?;
            block.write_all(&at.len().to_le_bytes())?;
            block.write_all(&self.json[at.clone()])?;
        }
        block.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        self.blocks.push((start..file.stream_position()?, self.held.len()));
        self.held.clear();
        self.json.clear();
        Ok(())
    }
}

fn read_value<T: DeserializeOwned>(block: &mut impl Read) -> io::Result<(u128, T)> {
    let (mut key, mut length) = ([0; _], [0; _]);
    block.read_exact(&mut key)?;
    block.read_exact(&mut length)?;
    let mut json = vec![0; usize::from_le_bytes(length)];
    block.read_exact(&mut json)?;
    Ok((u128::from_le_bytes(key), serde_json::from_slice(&json)?))
}

/// A part of a file that has other readers too.
struct Block<'a> {
    file: &'a File,
    bytes: Range<u64>,
}

impl Read for Block<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.bytes.start))?;
        let count = self.file.take(self.bytes.end - self.bytes.start).read(buffer)?;
        self.bytes.start += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_sorted_and_stable_from_many_blocks() {
        let values = (0..1000).map(|number| (number * 7919 % 101, format!("value {number}"))).collect_vec();
        let mut sorter = Sorter::default();
        values.iter().for_each(|(key, value)| sorter.push(*key, value).unwrap());
        assert!(sorter.blocks.len() > 10);
        let expected = values.into_iter().sorted_by_key(|(key, _)| *key).collect_vec();
        for _ in 0..2 {
            assert_eq!(sorter.sorted().map(Result::unwrap).collect_vec(), expected);
        }
    }
}

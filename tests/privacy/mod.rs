//! No content reaches a disk, a log or a terminal.

mod ids;
mod markers;
mod settings;

use std::io::Read;

use crate::support::Scratch;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

impl Scratch {
    /// In lower case: all that importing `path` prints and logs, and all that it leaves in files, unpacked.
    #[track_caller]
    fn traces_of_importing(&self, path: &str, options: &[&str]) -> String {
        let mut seen = Vec::new();
        for command in [&["import", "--dry-run", path][..], &["import", path]] {
            let output = self.command().env("CALLGAUGE_LOG", "trace").args(command).args(options).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            seen.extend([output.stdout, output.stderr].concat());
        }
        let files = walkdir::WalkDir::new(self.data()).into_iter().map(Result::unwrap);
        for file in files.filter(|entry| entry.file_type().is_file()) {
            let bytes = std::fs::read(file.path()).unwrap();
            // Each page of a Parquet file is a zstd frame. Bytes that only look like one unpack to nothing.
            for start in (0..bytes.len()).filter(|start| bytes[*start..].starts_with(&ZSTD_MAGIC)) {
                let _ = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut seen);
            }
            seen.extend(bytes);
        }
        String::from_utf8_lossy(&seen).to_lowercase()
    }
}

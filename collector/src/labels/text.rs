//! A window on the text of a file, which moves through it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// The bytes that one label or row may have. The tests' limit is small, so that their files take many windows.
pub const LONGEST: usize = if cfg!(test) { 1 << 10 } else { 4 << 20 };

/// Text whose lines all end with `\n`. Bytes that are no UTF-8 read as the replacement character.
pub struct Text<R> {
    source: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    window: String,
    /// How much of the window has been passed.
    passed: usize,
    /// The window reaches to the end of the file.
    pub is_last: bool,
    /// The line on which [`Self::rest`] starts, counted from 1, and how many characters of that line were passed.
    pub line: usize,
    pub column: usize,
}

impl<R: Read> Text<R> {
    pub fn new(file: R) -> io::Result<Self> {
        let source = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
        let mut text = Self { source, window: String::new(), passed: 0, is_last: false, line: 1, column: 0 };
        text.pass(0).map(|()| text)
    }

    /// What comes next: more than [`LONGEST`] bytes, or all that is left.
    pub fn rest(&self) -> &str {
        &self.window[self.passed..]
    }

    pub fn pass(&mut self, bytes: usize) -> io::Result<()> {
        let passed = &self.window[self.passed..][..bytes];
        self.line += passed.matches('\n').count();
        self.column = match passed.rsplit_once('\n') {
            Some((_, last)) => last.chars().count(),
            None => self.column + passed.chars().count(),
        };
        self.passed += bytes;
        while !self.is_last && self.rest().len() <= LONGEST {
            self.window.drain(..std::mem::take(&mut self.passed));
            self.read_block()?;
        }
        Ok(())
    }

    fn read_block(&mut self) -> io::Result<()> {
        let mut block = Vec::new();
        self.source.by_ref().take(LONGEST as u64 / 4).read_to_end(&mut block)?;
        // A block never ends within a character, or between the two bytes of a line break.
        for _ in 0..3 {
            match (block.last(), self.source.fill_buf()?.first()) {
                (Some(b'\r'), Some(&next @ b'\n')) | (_, Some(&next @ 0x80..0xc0)) => block.push(next),
                _ => break,
            }
            self.source.consume(1);
        }
        self.is_last = self.source.fill_buf()?.is_empty();
        self.window += &String::from_utf8_lossy(&block).replace("\r\n", "\n").replace('\r', "\n");
        Ok(())
    }
}

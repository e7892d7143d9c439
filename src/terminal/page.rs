//! Headings, sentences and tables, for a terminal or as Markdown. All text that comes in here is escaped.

use std::fmt;
use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};
use callgauge_analyzer::text;
use itertools::Itertools;
use textwrap::core::display_width;

/// Sentences are wrapped at this width, or at the terminal's if that is less.
const WIDEST: usize = 100;
const GAP: &str = "  ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    Terminal,
    Markdown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Accent,
    Warning,
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Accent => AnsiColor::Cyan.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
        };
        if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    text: String,
    tone: Tone,
}

impl Cell {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(text, Tone::Plain)
    }
}

#[derive(Default)]
pub struct Table {
    /// Each column's title, and whether it is aligned to the right.
    columns: Vec<(String, bool)>,
    rows: Vec<(Vec<Cell>, Option<String>)>,
}

impl Table {
    pub fn left(mut self, titles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns.extend(titles.into_iter().map(|title| (title.into(), false)));
        self
    }

    pub fn right(mut self, titles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns.extend(titles.into_iter().map(|title| (title.into(), true)));
        self
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        self.rows.push((cells.into_iter().map(Into::into).collect(), None));
    }

    /// A sentence about the last row: under it in a terminal, and in a last column in Markdown.
    pub fn remark(&mut self, remark: String) {
        if let Some(row) = self.rows.last_mut() {
            row.1 = Some(remark).filter(|remark| !remark.is_empty());
        }
    }
}

/// Print it with [`super::print`].
pub struct Page {
    markup: Markup,
    width: usize,
    lines: Vec<String>,
}

impl Page {
    pub fn new(markup: Markup) -> Self {
        let terminal = std::io::stdout().is_terminal().then(|| comfy_table::Table::new().width()).flatten();
        Self { markup, width: terminal.map_or(WIDEST, |width| usize::from(width).clamp(60, WIDEST)), lines: Vec::new() }
    }

    pub fn markup(&self) -> Markup {
        self.markup
    }

    /// An empty line, unless the page starts here or has one.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.lines.push(match self.markup {
            Markup::Terminal => Tone::Strong.paint(&text::plain(title)),
            Markup::Markdown => format!("## {}", text::markdown(title)),
        });
    }

    pub fn paragraph(&mut self, tone: Tone, sentences: &str) {
        self.item("", tone, sentences);
    }

    /// A paragraph that hangs from a `lead` of the program's own, such as `1. `, or from an indent.
    pub fn item(&mut self, lead: &str, tone: Tone, sentences: &str) {
        match self.markup {
            Markup::Terminal => {
                let indent = " ".repeat(display_width(lead));
                let options = textwrap::Options::new(self.width).initial_indent(lead).subsequent_indent(&indent);
                let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
                self.lines.extend(textwrap::wrap(&text::plain(sentences), options).iter().map(|line| tone.paint(line)));
            }
            Markup::Markdown => {
                self.gap();
                self.lines.push(format!("{lead}{}", emphasised(tone, with_code(sentences.trim()))));
            }
        }
    }

    /// Lines that are kept as they are, such as SQL or JSON.
    pub fn code(&mut self, code: &str) {
        // No text can close an indented block, as it could a fence.
        self.gap();
        self.lines.extend(text::plain_lines(code).lines().map(|line| format!("    {line}")));
        self.gap();
    }

    pub fn table(&mut self, table: Table) {
        match self.markup {
            Markup::Terminal => self.aligned(table),
            Markup::Markdown => self.piped(table),
        }
    }

    fn aligned(&mut self, Table { columns, rows }: Table) {
        let titles = columns.iter().map(|(title, _)| Cell::new(title, Tone::Faint)).collect();
        let titles = columns.iter().any(|(title, _)| !title.is_empty()).then_some((titles, None));
        let mut rows = titles.into_iter().chain(rows).collect_vec();
        let mut widths = vec![0; columns.len()];
        for (cell, place) in rows.iter_mut().flat_map(|(cells, _)| cells.iter_mut().zip(0..columns.len())) {
            cell.text = text::plain(&cell.text).into();
            widths[place] = widths[place].max(display_width(&cell.text));
        }
        for (cells, remark) in rows {
            let pad = |((cell, width), (_, right)): ((&Cell, &usize), &(String, bool))| {
                let (padding, text) = (" ".repeat(width - display_width(&cell.text)), cell.tone.paint(&cell.text));
                if *right { padding + &text } else { text + &padding }
            };
            self.lines.push(cells.iter().zip(&widths).zip(&columns).map(pad).join(GAP).trim_end().into());
            if let Some(remark) = remark {
                self.item(GAP, Tone::Faint, &remark);
            }
        }
    }

    fn piped(&mut self, Table { mut columns, rows }: Table) {
        columns.extend(rows.iter().any(|(_, remark)| remark.is_some()).then(|| (String::new(), false)));
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        self.gap();
        self.lines.push(line(columns.iter().map(|(title, _)| text::markdown(title)).collect()));
        self.lines.push(line(columns.iter().map(|(_, right)| if *right { "--:" } else { "---" }.into()).collect()));
        for (cells, remark) in rows {
            let cells = cells
                .into_iter()
                .chain(remark.map(Cell::from))
                .map(|cell| emphasised(cell.tone, text::markdown(cell.text.trim())));
            self.lines.push(line(cells.pad_using(columns.len(), |_| String::new()).collect()));
        }
    }
}

/// Markdown in which what stands between backticks stays code. Nothing in a span of code is markup.
fn with_code(sentences: &str) -> String {
    let parts = sentences.split('`').collect_vec();
    if parts.len().is_multiple_of(2) || parts[1..].iter().rev().skip(1).any(|part| part.is_empty()) {
        return text::markdown(sentences);
    }
    let part = |(place, part): (usize, &str)| match place % 2 {
        0 => text::markdown(part),
        _ => format!("`{}`", text::plain(part)),
    };
    parts.into_iter().enumerate().map(part).collect()
}

fn emphasised(tone: Tone, markdown: String) -> String {
    match tone {
        Tone::Strong | Tone::Warning if !markdown.is_empty() => format!("**{markdown}**"),
        _ => markdown,
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

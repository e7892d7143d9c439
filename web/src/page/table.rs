//! A table, made column by column.
//!
//! Each cell carries its column's title, so that a narrow screen can show a row as a block, with every figure in view.

use maud::{Markup, Render, html};

/// A table with more columns than this is shown as blocks on a narrow screen.
const MOST_NARROW_COLUMNS: usize = 3;

/// What a column holds. It is the class of its cells.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// A name, a time or a word.
    Word,
    /// A sentence.
    Text,
    Number,
    /// A number with its interval.
    Rate,
    /// A bar, which repeats a number.
    Track,
    /// A small chart.
    Trend,
}

/// A column by which the rows can be sorted.
pub struct Sorting {
    pub address: String,
    /// `ascending` or `descending`, if they are sorted by it now.
    pub order: Option<&'static str>,
}

struct Column {
    kind: Kind,
    title: String,
    cells: Vec<Markup>,
    sorting: Option<Sorting>,
}

pub struct Table<T> {
    label: String,
    rows: Vec<T>,
    columns: Vec<Column>,
}

impl<T: Copy> Table<T> {
    pub fn new(label: &str, rows: impl IntoIterator<Item = T>) -> Self {
        Self { label: label.to_owned(), rows: rows.into_iter().collect(), columns: Vec::new() }
    }

    /// The first column names the rows. Any other is left out if all its cells are empty.
    pub fn column<Cell: Render>(mut self, kind: Kind, title: &str, cell: impl Fn(T) -> Cell) -> Self {
        let cells = self.rows.iter().map(|row| cell(*row).render()).collect();
        self.columns.push(Column { kind, title: title.to_owned(), cells, sorting: None });
        self
    }

    /// Makes the last column's title a link.
    pub fn sorting(mut self, sorting: Option<Sorting>) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.sorting = sorting;
        }
        self
    }
}

impl<T> Render for Table<T> {
    fn render(&self) -> Markup {
        let is_filled = |column: &&Column| column.cells.iter().any(|cell| !cell.0.is_empty());
        let columns = Vec::from_iter(self.columns.iter().take(1).chain(self.columns.iter().skip(1).filter(is_filled)));
        let is_wide = columns.iter().filter(|column| column.kind != Kind::Track).count() > MOST_NARROW_COLUMNS;
        html! {
            div.card.scroll role="group" aria-label=(self.label) {
                table.wide[is_wide] {
                    thead { tr { @for column in &columns { (column.head()) } } }
                    tbody {
                        @for row in 0..self.rows.len() {
                            tr { @for (place, column) in columns.iter().enumerate() { (column.cell(row, place == 0)) } }
                        }
                    }
                }
            }
        }
    }
}

impl Column {
    fn head(&self) -> Markup {
        let (class, order): (&str, _) = (self.kind.into(), self.sorting.as_ref().and_then(|sorting| sorting.order));
        html! {
            @if self.title.is_empty() {
                td class=(class) {}
            } @else {
                th class=(class) aria-sort=[order] {
                    @if let Some(sorting) = &self.sorting { a href=(sorting.address) { (self.title) } } @else { (self.title) }
                }
            }
        }
    }

    fn cell(&self, row: usize, names_the_row: bool) -> Markup {
        let class: &str = self.kind.into();
        let content = html! {
            @if self.cells[row].0.is_empty() {
                span.faint { "–" } @if self.kind == Kind::Rate { " " small.interval {} }
            } @else {
                (self.cells[row])
            }
        };
        html! {
            @if names_the_row {
                th scope="row" class=(class) { (content) }
            } @else {
                td.(class).none[self.cells[row].0.is_empty()] data-label=(self.title) { (content) }
            }
        }
    }
}

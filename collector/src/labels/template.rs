//! A sheet of runs for someone to fill in.

use std::borrow::Cow;

use callgauge_model::LabelField;
use strum::VariantArray;

/// What a template shows of each run, to help whoever fills it in.
pub const CONTEXT_COLUMNS: [&str; 8] =
    ["time", "service", "version", "recorded_task", "called_tools", "failures", "link", "notes"];

#[derive(Debug, Default)]
pub struct TemplateRow {
    pub run_id: String,
    /// The run's time in UTC, in a form that spreadsheets read.
    pub time: String,
    pub service: String,
    pub version: String,
    pub recorded_task: String,
    pub called_tools: String,
    pub failures: u64,
    pub link: String,
}

/// Writes the CSV, which holds no label until it is filled in. `sampled` marks the rows as a random draw.
pub fn template(rows: impl IntoIterator<Item = TemplateRow>, sampled: bool) -> csv::Result<Vec<u8>> {
    let mut sheet = csv::Writer::from_writer(Vec::new());
    sheet.write_record(LabelField::VARIANTS.iter().map(<&str>::from).chain(CONTEXT_COLUMNS))?;
    for row in rows {
        let fields = LabelField::VARIANTS.iter().map(|field| match field {
            LabelField::RunId => as_text_cell(&row.run_id),
            LabelField::Sampled if sampled => "yes".into(),
            _ => "".into(),
        });
        let context: [_; CONTEXT_COLUMNS.len()] = [
            row.time.as_str().into(),
            as_text_cell(&row.service),
            as_text_cell(&row.version),
            as_text_cell(&row.recorded_task),
            as_text_cell(&row.called_tools),
            row.failures.to_string().into(),
            as_text_cell(&row.link),
            "".into(),
        ];
        sheet.write_record(fields.chain(context).map(Cow::into_owned))?;
    }
    sheet.into_inner().map_err(|error| error.into_error().into())
}

/// Text as a cell that a spreadsheet neither runs as a formula nor turns into a number, a date or a truth value.
pub fn as_text_cell(text: &str) -> Cow<'_, str> {
    const MONTHS: &str = "january february march april may june july august september october november december";
    let letters = text.to_lowercase().replace(|character: char| !character.is_alphabetic(), "");
    let is_value = matches!(&*letters, "" | "e" | "t" | "tz" | "am" | "pm" | "true" | "false")
        || (letters.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&letters)));
    let is_plain = text.is_empty() || (text.starts_with(char::is_alphanumeric) && !is_value);
    if is_plain { text.into() } else { format!("'{text}").into() }
}

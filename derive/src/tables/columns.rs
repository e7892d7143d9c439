//! The kinds of column, and the macro that declares a table's columns once: name, kind, description and value.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, ArrowPrimitiveType, AsArray, BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder,
    ListBuilder, MapBuilder, PrimitiveBuilder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::{DataType, Field};
use callgauge_model::{Attribute, Hash, Redacted, SpanId, Time, TraceId};

#[derive(Clone, Debug)]
pub struct Column {
    pub field: Arc<Field>,
    pub doc: &'static str,
    pub layout: Layout,
}

impl Column {
    /// Whether analysts' tables have the column. One whose name starts with an underscore serves only the metrics.
    pub fn is_public(&self) -> bool {
        !self.field.name().starts_with('_')
    }
}

/// How a column is laid out in Parquet. Only columns that files can be pruned by have statistics, which cost a
/// comparison for each value.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Dictionary,
    /// A dictionary large enough for the runs of a row group.
    RunDictionary,
    /// For values that seldom repeat. They get a dictionary only for as long as that stays small.
    Plain,
    Flags,
    Deltas,
}

/// One column, or several that [`table!`] declared. A group's columns take their place in the table that holds it.
pub trait Columns: Default {
    fn describe(name: &'static str, doc: &'static str, columns: &mut Vec<Column>);

    fn finish(&mut self, arrays: &mut Vec<ArrayRef>);

    fn rows(&self) -> usize;
}

/// Declares a table or a group of columns, with a method `put` that appends one row.
#[macro_export]
macro_rules! table {
    (
        $(#[doc = $doc:literal])+
        $visibility:vis struct $name:ident($($argument:ident: $argument_type:ty),*) {
            $($(#[doc = $column_doc:literal])* $column:ident: $kind:ty = $value:expr,)*
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Default)]
        $visibility struct $name {
            $($column: $kind,)*
        }

        impl $name {
            #[inline]
            pub fn put(&mut self, $($argument: $argument_type),*) {
                $(self.$column.put($value);)*
            }
        }

        impl $crate::tables::Documented for $name {
            const DOC: &'static str = concat!($($doc),+);
        }

        impl $crate::tables::Columns for $name {
            fn describe(_: &'static str, _: &'static str, columns: &mut Vec<$crate::tables::Column>) {
                $(<$kind as $crate::tables::Columns>::describe(stringify!($column), concat!($($column_doc),*), columns);)*
            }

            fn finish(&mut self, arrays: &mut Vec<arrow::array::ArrayRef>) {
                $($crate::tables::Columns::finish(&mut self.$column, arrays);)*
            }

            fn rows(&self) -> usize {
                [$($crate::tables::Columns::rows(&self.$column)),*][0]
            }
        }
    };
}

pub use crate::table;

/// What one row of a table is.
pub trait Documented {
    const DOC: &'static str;
}

/// A builder that can be sized at once for a batch like its last, so that it does not grow step by step.
trait Presized {
    fn make_room_for(&mut self, _last: &ArrayRef) {}
}

fn with_margin(size: usize) -> usize {
    size + size / 8
}

impl Presized for StringBuilder {
    fn make_room_for(&mut self, last: &ArrayRef) {
        *self = Self::with_capacity(with_margin(last.len()), with_margin(last.as_string::<i32>().values().len()));
    }
}

impl<T: ArrowPrimitiveType> Presized for PrimitiveBuilder<T> {
    fn make_room_for(&mut self, last: &ArrayRef) {
        *self = Self::with_capacity(with_margin(last.len())).with_data_type(last.data_type().clone());
    }
}

impl Presized for BooleanBuilder {}
impl Presized for BinaryBuilder {}
impl Presized for ListBuilder<StringBuilder> {}
impl Presized for MapBuilder<StringBuilder, StringBuilder> {}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident($builder:ty = $new:expr, $layout:ident);)*) => {$(
        $(#[$doc])*
        pub struct $name($builder);

        impl Default for $name {
            fn default() -> Self {
                Self($new)
            }
        }

        impl Columns for $name {
            fn describe(name: &'static str, doc: &'static str, columns: &mut Vec<Column>) {
                let data_type: DataType = ArrayBuilder::finish(&mut Self::default().0).data_type().clone();
                let field = Arc::new(Field::new(name, data_type, true));
                columns.push(Column { field, doc: doc.trim(), layout: Layout::$layout });
            }

            fn finish(&mut self, arrays: &mut Vec<ArrayRef>) {
                let array = ArrayBuilder::finish(&mut self.0);
                self.0.make_room_for(&array);
                arrays.push(array);
            }

            fn rows(&self) -> usize {
                self.0.len()
            }
        }
    )*};
}

kinds! {
    /// Text with few distinct values.
    Name(StringBuilder = StringBuilder::new(), Dictionary);
    /// Text that the rows of one run share.
    Id(StringBuilder = StringBuilder::new(), RunDictionary);
    /// Text that seldom repeats.
    Unique(StringBuilder = StringBuilder::new(), Plain);
    Int(Int64Builder = Int64Builder::new(), Deltas);
    Float(Float64Builder = Float64Builder::new(), Plain);
    /// Milliseconds, to the microsecond: further digits are noise that does not compress.
    Millis(Float64Builder = Float64Builder::new(), Plain);
    Flag(BooleanBuilder = BooleanBuilder::new(), Flags);
    /// In microseconds, which every reader of Parquet understands.
    Instant(TimestampMicrosecondBuilder = TimestampMicrosecondBuilder::new().with_timezone("UTC"), Deltas);
    Names(ListBuilder<StringBuilder> = ListBuilder::new(StringBuilder::new()), Dictionary);
    Attributes(
        MapBuilder<StringBuilder, StringBuilder> = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new()),
        Dictionary
    );
    /// A map from text to text.
    Pairs(
        MapBuilder<StringBuilder, StringBuilder> = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new()),
        Dictionary
    );
    Packed(BinaryBuilder = BinaryBuilder::new(), Dictionary);
}

/// A value that a text column can take.
pub trait Text {
    fn append_to(self, builder: &mut StringBuilder);
}

impl Text for &str {
    fn append_to(self, builder: &mut StringBuilder) {
        builder.append_value(self);
    }
}

impl Text for &Redacted {
    fn append_to(self, builder: &mut StringBuilder) {
        builder.append_value(self.as_str());
    }
}

impl<T: Text> Text for Option<T> {
    fn append_to(self, builder: &mut StringBuilder) {
        match self {
            Some(text) => text.append_to(builder),
            None => builder.append_null(),
        }
    }
}

macro_rules! as_hex {
    ($($id:ty),*) => {$(
        impl Text for $id {
            fn append_to(self, builder: &mut StringBuilder) {
                builder.append_value(self.hex().as_str());
            }
        }
    )*};
}

as_hex!(Hash, SpanId, TraceId);

/// The name of an enum's variant.
pub fn name(variant: impl Into<&'static str>) -> &'static str {
    variant.into()
}

impl Name {
    pub fn put(&mut self, text: impl Text) {
        text.append_to(&mut self.0);
    }
}

impl Id {
    pub fn put(&mut self, text: impl Text) {
        text.append_to(&mut self.0);
    }
}

impl Unique {
    pub fn put(&mut self, text: impl Text) {
        text.append_to(&mut self.0);
    }
}

/// A value that an integer column can take.
pub trait Whole {
    fn whole(self) -> Option<i64>;
}

macro_rules! as_whole {
    ($($number:ty),*) => {$(
        impl Whole for $number {
            fn whole(self) -> Option<i64> {
                TryInto::<i64>::try_into(self).ok()
            }
        }
    )*};
}

as_whole!(i32, i64, u32, u64, usize);

impl<T: Whole> Whole for Option<T> {
    fn whole(self) -> Option<i64> {
        self?.whole()
    }
}

impl Int {
    pub fn put(&mut self, number: impl Whole) {
        self.0.append_option(number.whole());
    }
}

impl Float {
    pub fn put(&mut self, number: impl Into<Option<f64>>) {
        self.0.append_option(number.into());
    }
}

impl Millis {
    pub fn put(&mut self, millis: Option<f64>) {
        self.0.append_option(millis.map(|millis| (millis * 1e3).round() / 1e3));
    }
}

impl Flag {
    pub fn put(&mut self, flag: impl Into<Option<bool>>) {
        self.0.append_option(flag.into());
    }
}

impl Instant {
    pub fn put(&mut self, time: impl Into<Option<Time>>) {
        self.0.append_option(time.into().map(|time| time.0.div_euclid(1000)));
    }
}

impl Names {
    pub fn put(&mut self, names: Option<impl IntoIterator<Item = impl Text>>) {
        let known = names.is_some();
        names.into_iter().flatten().for_each(|name| name.append_to(self.0.values()));
        self.0.append(known);
    }
}

impl Attributes {
    /// Appends one row, made of all the `lists`. Where two have a key, the first one's value stands.
    pub fn put(&mut self, lists: &[&[Attribute]]) {
        for (place, list) in lists.iter().enumerate() {
            let shadowed =
                |key: &Redacted| lists[..place].iter().any(|list| list.iter().any(|other| other.key == *key));
            for attribute in list.iter().filter(|attribute| !shadowed(&attribute.key)) {
                match &attribute.value {
                    Some(value) => self.entry(&attribute.key, value),
                    None => self.entry(&attribute.key, attribute.hash),
                }
            }
        }
        self.0.append(true).expect("each key has a value");
    }

    /// Adds to the row that the next [`put`](Self::put) ends.
    pub fn entry(&mut self, key: &str, value: impl Text) {
        self.0.keys().append_value(key);
        value.append_to(self.0.values());
    }
}

impl Pairs {
    pub fn put<'a>(&mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (key, value) in pairs {
            self.0.keys().append_value(key);
            self.0.values().append_value(value);
        }
        self.0.append(true).expect("each key has a value");
    }
}

impl Packed {
    pub fn put(&mut self, bytes: &[u8]) {
        self.0.append_value(bytes);
    }
}

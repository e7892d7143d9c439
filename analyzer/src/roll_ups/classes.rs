//! Sorts rows into classes of equal ones, by making one number of each row.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Int32Type};
use foldhash::HashMap;

/// Rows sorted into classes, in each of which all rows are equal. Equal rows may still land in different classes, if a
/// column's type cannot be numbered.
pub struct Classes {
    of_rows: Vec<u64>,
    /// The first row of each class.
    pub firsts: Vec<u32>,
}

impl Classes {
    pub fn of(columns: &[ArrayRef], rows: usize) -> Self {
        let mut numbers = RowNumbers { of_rows: vec![0; rows], bound: 1 };
        for column in columns.iter().filter(|column| column.null_count() < rows) {
            match column.data_type() {
                DataType::Dictionary(keys, _) if **keys == DataType::Int32 => {
                    let column = column.as_dictionary::<Int32Type>();
                    let keys = column.keys().values();
                    if column.values().len() > 1 || column.null_count() > 0 {
                        numbers.append(column, column.values().len(), |row| keys[row] as u64);
                    }
                }
                DataType::Boolean => {
                    let flags = column.as_boolean().values();
                    numbers.append(column, 2, |row| flags.value(row).into());
                }
                other if other.primitive_width() == Some(8) => {
                    let (data, mut codes) = (column.to_data(), Codes::new(rows));
                    let bits = data.buffer::<u64>(0);
                    numbers.append(column, rows, |row| codes.of(bits[row]));
                }
                _ => numbers.append(column, rows, |row| row as u64),
            }
        }
        let firsts = numbers.renumber();
        Self { of_rows: numbers.of_rows, firsts }
    }

    /// Folds the rows of each class into one value, beginning with `start`. It skips the rows where `column` is null.
    pub fn fold<T: Clone>(&self, column: &dyn Array, start: T, mut step: impl FnMut(&mut T, usize)) -> Vec<T> {
        let mut values = vec![start; self.firsts.len()];
        let add = |row: usize| step(&mut values[self.of_rows[row] as usize], row);
        match column.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(add),
            None => (0..self.of_rows.len()).for_each(add),
        }
        values
    }
}

/// A number for each row, with a digit for each column.
struct RowNumbers {
    of_rows: Vec<u64>,
    /// A bound that every row's number is below.
    bound: u64,
}

impl RowNumbers {
    /// Adds a digit for `column` to each row's number. Each `code` must be less than `codes`, and a null is the digit
    /// 0.
    fn append(&mut self, column: &dyn Array, codes: usize, mut code: impl FnMut(usize) -> u64) {
        let base = codes as u64 + 1;
        if self.bound.checked_mul(base).is_none() {
            self.renumber();
        }
        let place = self.bound;
        self.bound *= base;
        match column.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => nulls.valid_indices().for_each(|row| self.of_rows[row] += (code(row) + 1) * place),
            None => self.of_rows.iter_mut().enumerate().for_each(|(row, number)| *number += (code(row) + 1) * place),
        }
    }

    /// Makes the numbers count up from 0, and gives the first row that has each.
    fn renumber(&mut self) -> Vec<u32> {
        let (mut codes, mut firsts) = (Codes::new(self.bound.try_into().unwrap_or(usize::MAX)), Vec::new());
        for (row, number) in self.of_rows.iter_mut().enumerate() {
            *number = codes.of(*number);
            if *number == firsts.len() as u64 {
                firsts.push(row as u32);
            }
        }
        self.bound = firsts.len() as u64;
        firsts
    }
}

/// Gives each distinct value a code, counting up in the order in which they first come.
struct Codes {
    count: u32,
    /// The code of each small value plus one, indexed by the value. Most values are small, and so need no hashing.
    of_small: Vec<u32>,
    of_others: HashMap<u64, u32>,
}

impl Codes {
    fn new(usual_bound: usize) -> Self {
        Self { count: 0, of_small: vec![0; usual_bound.min(1 << 14)], of_others: HashMap::default() }
    }

    #[inline]
    fn of(&mut self, value: u64) -> u64 {
        let small = usize::try_from(value).ok().and_then(|value| self.of_small.get_mut(value));
        let code = small.unwrap_or_else(|| self.of_others.entry(value).or_default());
        if *code == 0 {
            self.count += 1;
            *code = self.count;
        }
        (*code - 1).into()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BooleanArray, DictionaryArray, Int64Array};
    use itertools::Itertools;
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn rows_share_a_class_exactly_when_they_are_equal() {
        let mut random = SmallRng::seed_from_u64(1);
        // Thirty columns overflow a number several times.
        for width in [0, 1, 2, 3, 30] {
            let mut cell = || [None, Some(0), Some(1), Some(1)][random.random_range(0..4)];
            let kinds: Vec<Vec<Option<usize>>> = (0..40).map(|_| (0..width).map(|_| cell()).collect()).collect();
            let rows = (0..500).map(|_| &kinds[random.random_range(0..kinds.len())]).collect_vec();
            let column = |at: usize| -> ArrayRef {
                let cells = rows.iter().map(|row| row[at]);
                match at % 3 {
                    0 => Arc::new(DictionaryArray::<Int32Type>::from_iter(cells.map(|cell| Some(["", "a"][cell?])))),
                    1 => Arc::new(BooleanArray::from_iter(cells.map(|cell| Some(cell? == 1)))),
                    _ => Arc::new(Int64Array::from_iter(cells.map(|cell| Some([0, i64::MIN][cell?])))),
                }
            };
            let classes = Classes::of(&(0..width).map(column).collect_vec(), rows.len());
            let sizes = classes.fold(&Int64Array::from_value(1, rows.len()), 0, |size, _| *size += 1);
            let counted = classes.firsts.iter().map(|&row| rows[row as usize]).zip(sizes).sorted().collect_vec();
            assert_eq!(counted, rows.iter().copied().counts().into_iter().sorted().collect_vec());
        }
    }
}

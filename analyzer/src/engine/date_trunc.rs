//! A quicker `date_trunc` for the tables' times.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, FieldRef, TimeUnit, TimestampMicrosecondType};
use datafusion::common::Result;
use datafusion::functions::datetime::date_trunc;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

/// DataFusion's function, which is given times in UTC without their zone. It would otherwise look up the zone's offset for
/// each of them, at ten times the cost.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct DateTrunc(Arc<ScalarUDF>);

impl Default for DateTrunc {
    fn default() -> Self {
        Self(date_trunc())
    }
}

impl ScalarUDFImpl for DateTrunc {
    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let in_utc = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let times = match &call.args[..] {
            [_, ColumnarValue::Array(times)] if *times.data_type() == in_utc => times,
            _ => return self.0.inner().invoke_with_args(call),
        };
        let bare = times.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(None::<String>);
        call.args[1] = ColumnarValue::Array(Arc::new(bare));
        let rows = call.number_rows;
        let cut = self.0.inner().invoke_with_args(call)?.into_array(rows)?;
        Ok(ColumnarValue::Array(Arc::new(
            cut.as_primitive::<TimestampMicrosecondType>().clone().with_data_type(in_utc),
        )))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(arguments)
    }

    fn output_ordering(&self, arguments: &[ExprProperties]) -> Result<SortProperties> {
        self.0.output_ordering(arguments)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }
}

#[cfg(test)]
mod tests {
    use datafusion::prelude::SessionContext;

    use super::*;

    #[tokio::test]
    async fn it_gives_what_datafusion_gives() {
        let units = ["second", "hour", "day", "week", "month", "quarter", "year"];
        let cuts = units.map(|unit| {
            format!("date_trunc('{unit}', time), date_trunc('{unit}', time AT TIME ZONE '+05:30') AS {unit}_there")
        });
        let time = r#"arrow_cast(nullif(value, 3) * 777777777777, 'Timestamp(Microsecond, Some("UTC"))')"#;
        let sql = format!("SELECT {} FROM (SELECT {time} AS time FROM range(-99, 3000))", cuts.join(", "));
        let session =
            SessionContext::new_with_config(datafusion::prelude::SessionConfig::new().with_target_partitions(1));
        let expected = session.sql(&sql).await.unwrap().collect().await.unwrap();
        session.register_udf(DateTrunc::default().into());
        assert_eq!(session.sql(&sql).await.unwrap().collect().await.unwrap(), expected);
    }
}

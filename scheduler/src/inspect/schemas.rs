//! OpenAPI schemas of the types that are not written field by field.

use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::model::{Json, RunId};
use crate::schedule::{
    BusinessPeriod, CalendarUnit, Cron, IfExcluded, Misfire, MonthDay, Rrule, Weekdays, Zone,
};

macro_rules! schemas {
    ($($name:ident: $type:expr, $description:literal;)*) => {$(
        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                ObjectBuilder::new().schema_type($type).description(Some($description)).into()
            }
        }

        impl ToSchema for $name {}
    )*};
}

/// A `null` is `None`, and would otherwise fit both sides of an optional field's `oneOf`.
const NOT_NULL: [Type; 5] = [Type::Object, Type::Array, Type::String, Type::Number, Type::Boolean];

schemas! {
    Json: SchemaType::from_iter(NOT_NULL), "Any JSON value.";
    RunId: Type::String, "The id of a run: its job's key, `@` and a number.";
    BusinessPeriod: Type::String, "`month`, `quarter` or `year`.";
    CalendarUnit: Type::String, "`day`, `week`, `month` or `year`.";
    Cron: Type::String, "A cron expression.";
    IfExcluded: Type::String, "`skip`, `previous` or `next`.";
    Misfire: Type::String, "A misfire policy, such as `fire-once`, `skip` or `fire-all`.";
    MonthDay: Type::String, "A month and a day, such as `12-25`.";
    Rrule: Type::String, "A recurrence rule of RFC 5545, such as `FREQ=WEEKLY;BYDAY=MO`.";
    Weekdays: Type::String, "Days of the week, such as `MON-FRI`.";
    Zone: Type::String, "An IANA time zone name.";
}

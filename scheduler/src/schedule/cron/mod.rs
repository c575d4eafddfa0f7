//! Cron expressions: text is parsed into bit sets, which are searched, described and spelt.

mod advice;
mod conversion;
mod describe;
mod expression;
mod field;
mod fields;
mod foreign;
mod parse;
mod spell;

pub use self::conversion::CronConversion;
pub use self::expression::Cron;
pub(super) use self::fields::Fields;
pub use self::foreign::CronTool;

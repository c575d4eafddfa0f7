//! Who may see and do what.

mod authorization;
mod operator;
mod session;
mod token;

pub use self::authorization::Authorization;
pub use self::operator::Operator;
pub(crate) use self::session::Session;
pub use self::token::{BadToken, Tokens};

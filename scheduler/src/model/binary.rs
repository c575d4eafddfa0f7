//! Postcard behind one byte that gives the format.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The format that this release writes.
const FORMAT: u8 = 2;
/// Tokens hold no stored struct, so a new format leaves them, and the exports that hold them, valid.
const TOKEN: u8 = 1;

/// Appends a value in the current format.
pub(crate) fn write(value: &impl Serialize, to: &mut Vec<u8>) {
    let (versioned, mut room) = ((FORMAT, value), [0; 256]);
    // Nearly all fit, and are then appended in one step.
    match postcard::to_slice(&versioned, &mut room) {
        Ok(short) => to.extend_from_slice(short),
        Err(_) => {
            *to = postcard::to_extend(&versioned, std::mem::take(to))
                .expect("records are plain data");
        }
    }
}

/// Reads a value, which format 1 stored as an `Old`.
pub(crate) fn read<T, Old>(bytes: &[u8]) -> Result<T, String>
where
    T: DeserializeOwned,
    Old: DeserializeOwned + Into<T>,
{
    match bytes {
        [1, ..] => read_format_1(bytes).map(Old::into),
        _ => read_current(bytes),
    }
}

pub(crate) fn read_current<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    read_in(FORMAT, bytes)
}

pub(crate) fn read_format_1<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    read_in(1, bytes)
}

fn read_in<T: DeserializeOwned>(expected: u8, bytes: &[u8]) -> Result<T, String> {
    match bytes {
        [format, rest @ ..] if *format == expected => whole(rest),
        [format, ..] => Err(format!("its state has format {format}, which this release lacks")),
        [] => Err("its state is missing".into()),
    }
}

fn whole<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err("its state is damaged, or needs a later release".into()),
    }
}

/// A value as text that a user hands back later, such as a listing's cursor.
pub(crate) fn to_token(value: &impl Serialize) -> String {
    hex::encode(token_bytes(value))
}

pub(crate) fn token_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(&(TOKEN, value)).expect("tokens are plain data")
}

pub(crate) fn from_token<T: DeserializeOwned>(token: &str) -> Option<T> {
    whole(hex::decode(token).ok()?.strip_prefix(&[TOKEN])?).ok()
}

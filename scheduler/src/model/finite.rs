//! Finding the floats that JSON cannot hold: NaN and the infinities.

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

/// Fails on the first such float in a value.
pub(super) fn check(value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
    value.serialize(Finite)
}

/// A serializer that writes nothing, and looks only at floats.
struct Finite;

/// Methods for what holds no other value, what holds one, and what holds several.
macro_rules! methods {
    (leaf $($name:ident($($type:ty),*))*) => {$(
        fn $name(self, $(_: $type),*) -> Result<(), Error> {
            Ok(())
        }
    )*};
    (wrapper $($name:ident($($type:ty),*))*) => {$(
        fn $name<T: Serialize + ?Sized>(self, $(_: $type,)* value: &T) -> Result<(), Error> {
            check(value)
        }
    )*};
    (compound $($name:ident($($type:ty),*) -> $part:ident)*) => {$(
        type $part = Self;

        fn $name(self, $(_: $type),*) -> Result<Self, Error> {
            Ok(self)
        }
    )*};
}

impl ser::Serializer for Finite {
    type Ok = ();
    type Error = Error;

    fn serialize_f32(self, float: f32) -> Result<(), Error> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<(), Error> {
        match float.is_finite() {
            true => Ok(()),
            false => Err(Error::custom(format_args!("it has no number for {float}"))),
        }
    }

    methods! { leaf
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(&str)
        serialize_unit_variant(&str, u32, &str)
    }
    methods! { wrapper
        serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str)
    }
    methods! { compound
        serialize_seq(Option<usize>) -> SerializeSeq
        serialize_tuple(usize) -> SerializeTuple
        serialize_tuple_struct(&str, usize) -> SerializeTupleStruct
        serialize_tuple_variant(&str, u32, &str, usize) -> SerializeTupleVariant
        serialize_map(Option<usize>) -> SerializeMap
        serialize_struct(&str, usize) -> SerializeStruct
        serialize_struct_variant(&str, u32, &str, usize) -> SerializeStructVariant
    }
}

macro_rules! parts {
    ($($part:ident: $($name:ident($($type:ty)?))+;)*) => {$(
        impl ser::$part for Finite {
            type Ok = ();
            type Error = Error;

            $(fn $name<T: Serialize + ?Sized>(&mut self, $(_: $type,)? value: &T) -> Result<(), Error> {
                check(value)
            })+

            methods! { leaf end() }
        }
    )*};
}

parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(&str);
    SerializeStructVariant: serialize_field(&str);
}

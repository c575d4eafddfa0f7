//! Methods that set the public fields of a struct that will grow, and so has no literal.
//!
//! No derive crate writes the setter of optional text, which takes a `&str` or an `Option<&str>`
//! for an `Option<String>`. Most fields are of that sort.

/// A field is a `value`, an `option` of one, or optional `text`.
macro_rules! setters {
    ($name:ident { $($field:ident: $sort:ident $(<$type:ty>)?),+ $(,)? }) => {
        impl $name {$(
            $crate::setters::setters!(
                @$sort $field $(, $type)?;
                #[doc = concat!("Sets the field `", stringify!($field), "`.")]
                #[must_use]
            );
        )+}
    };
    (@value $field:ident, $type:ty; $(#[$attribute:meta])*) => {
        $(#[$attribute])*
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $field;
            self
        }
    };
    (@option $field:ident, $type:ty; $(#[$attribute:meta])*) => {
        $(#[$attribute])*
        pub fn $field(mut self, $field: impl Into<Option<$type>>) -> Self {
            self.$field = $field.into();
            self
        }
    };
    (@text $field:ident; $(#[$attribute:meta])*) => {
        $(#[$attribute])*
        pub fn $field<'a>(mut self, $field: impl Into<Option<&'a str>>) -> Self {
            self.$field = $field.into().map(Into::into);
            self
        }
    };
}

pub(crate) use setters;

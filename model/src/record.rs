//! The one way that stored structures are declared.

/// Declares structs that are stored as CBOR maps and shown as JSON, with every default value left out of both.
///
/// A field's number is part of the stored format: never reuse one. A field added later reads as its default in old
/// files.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $number:literal $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "crate::record::is_default")] pub $field: $kind,)*
        }

        impl<C> minicbor::Encode<C> for $name {
            fn encode<W: minicbor::encode::Write>(
                &self,
                encoder: &mut minicbor::Encoder<W>,
                context: &mut C,
            ) -> Result<(), minicbor::encode::Error<W::Error>> {
                encoder.map(0 $(+ u64::from(!$crate::record::is_default(&self.$field)))*)?;
                $(if !$crate::record::is_default(&self.$field) {
                    encoder.u8($number)?.encode_with(&self.$field, context)?;
                })*
                Ok(())
            }
        }

        impl $name {
            /// Sets the fields that the next value of `decoder` has.
            pub fn read(&mut self, decoder: &mut minicbor::Decoder<'_>) -> Result<(), minicbor::decode::Error> {
                for _ in 0..$crate::cbor::map(decoder)? {
                    match $crate::cbor::u8(decoder)? {
                        $($number => self.$field = decoder.decode()?,)*
                        _ => decoder.skip()?,
                    }
                }
                Ok(())
            }
        }

        impl<'b, C> minicbor::Decode<'b, C> for $name {
            #[inline]
            fn decode(decoder: &mut minicbor::Decoder<'b>, _: &mut C) -> Result<Self, minicbor::decode::Error> {
                let mut record = Self::default();
                record.read(decoder)?;
                Ok(record)
            }
        }
    )*};
}

pub(crate) use records;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

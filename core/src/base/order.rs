//! An order for a public enum that does not depend on where its variants are declared.

/// Orders an enum's variants as they are listed. A released variant keeps its number, so a new one
/// is declared last, wherever it belongs.
macro_rules! in_order {
    ($name:ident: $($variant:ident),+) => {
        impl Ord for $name {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                enum Position { $($variant),+ }
                let position = |it: &Self| match it { $(Self::$variant => Position::$variant as u8),+ };
                position(self).cmp(&position(other))
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}
pub(crate) use in_order;

//! Text for errors and labels.

use alloc::string::String;
use core::fmt::{self, Write};

use crate::heap::{self, Shared};

/// Immutable text that is cheap to clone and safe to print.
///
/// Making one never fails: it is cut short if the heap runs out, so that the error which carries
/// it still gets through. It often holds names from a file, so [`Display`](fmt::Display) escapes
/// whatever a terminal would not show as itself.
#[derive(Clone, Default)]
pub struct Text(Option<Shared<String>>);

impl Text {
    /// Renders `value`, which is often a [`format_args!`].
    pub fn new(value: impl fmt::Display) -> Self {
        let mut writer = UntilHeapEnds(String::new());
        let _cut_short = write!(writer, "{value}");
        Self(heap::shared(writer.0).ok())
    }

    /// The text as it was given, unescaped.
    pub fn as_str(&self) -> &str {
        self.0.as_deref().map_or("", String::as_str)
    }

    /// Whether there is no text.
    pub fn is_empty(&self) -> bool {
        self.as_str().is_empty()
    }

    /// Displays borrowed `text` with the same escaping.
    pub fn escape(text: &str) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            if text.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
                return f.write_str(text);
            }
            text.chars().try_for_each(|c| match c {
                '\\' | '"' | '\'' => f.write_char(c),
                _ => write!(f, "{}", c.escape_debug()),
            })
        })
    }
}

struct UntilHeapEnds(String);

impl Write for UntilHeapEnds {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.try_reserve(text.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(text)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Self::escape(self.as_str()).fmt(f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::Text;

    #[test]
    fn display_escapes_what_a_terminal_would_obey() {
        let text = Text::new("a\u{1b}[2J\n\u{202e}é \"b\"");
        assert_eq!(text.to_string(), r#"a\u{1b}[2J\n\u{202e}é "b""#);
        assert_eq!(text.as_str(), "a\u{1b}[2J\n\u{202e}é \"b\"");
    }
}

//! What a guest may send to a terminal: text, and the sequences that colour it.
//!
//! Other sequences can retitle the window, fill the clipboard, erase what came before or type
//! into the shell, so they are shown escaped.

/// Longer than any colour sequence that a program needs.
const MAX_SEQUENCE_BYTES: usize = 96;

/// Filters one stream, which may be cut anywhere.
#[derive(Default)]
pub(crate) struct Filter {
    /// The start of a character whose other bytes are still to come.
    partial: Vec<u8>,
    /// The start of what may become a colour sequence.
    sequence: String,
    coloured: bool,
}

impl Filter {
    /// What the terminal may see of the next `bytes`.
    pub(crate) fn pass(&mut self, bytes: &[u8]) -> String {
        let bytes = [&std::mem::take(&mut self.partial), bytes].concat();
        let mut shown = String::with_capacity(bytes.len());
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            chunk.valid().chars().for_each(|c| self.pass_char(c, &mut shown));
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    self.partial = chunk.invalid().to_vec();
                }
                Err(_) => self.pass_char(char::REPLACEMENT_CHARACTER, &mut shown),
            }
        }
        shown
    }

    /// What was held back, and whatever restores the terminal's colours.
    pub(crate) fn finish(&mut self) -> String {
        let mut shown = String::new();
        self.abandon_sequence(&mut shown);
        if !self.partial.is_empty() {
            shown.push(char::REPLACEMENT_CHARACTER);
        }
        if self.coloured {
            shown.push_str("\x1b[0m");
        }
        shown
    }

    fn pass_char(&mut self, c: char, shown: &mut String) {
        match (self.sequence.len(), c) {
            (1, '[') | (2..MAX_SEQUENCE_BYTES, '0'..='9' | ';' | ':') => self.sequence.push(c),
            (2.., 'm') => {
                shown.extend(self.sequence.drain(..).chain([c]));
                self.coloured = true;
            }
            _ => {
                self.abandon_sequence(shown);
                match c {
                    '\x1b' => self.sequence.push(c),
                    '\n' | '\r' | '\t' => shown.push(c),
                    // These reverse the text around them.
                    '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                        shown.extend(c.escape_unicode())
                    }
                    _ if c.is_control() => shown.extend(c.escape_unicode()),
                    _ => shown.push(c),
                }
            }
        }
    }

    fn abandon_sequence(&mut self, shown: &mut String) {
        shown.extend(self.sequence.drain(..).flat_map(char::escape_debug));
    }
}

#[cfg(test)]
mod tests {
    use super::Filter;

    /// Checks the result for every size of write.
    fn assert_shows(sent: &[u8], want: &str) {
        for size in 1..=sent.len() {
            let mut filter = Filter::default();
            let shown: String = sent.chunks(size).map(|bytes| filter.pass(bytes)).collect();
            assert_eq!(shown + &filter.finish(), want, "in writes of {size}");
        }
    }

    #[test]
    fn text_in_any_script_passes() {
        let text = "a\tb\r\né e\u{301} हिन्दी ▀ 🦀 \\ \"";
        assert_shows(text.as_bytes(), text);
    }

    #[test]
    fn colours_pass_and_are_reset_at_the_end() {
        assert_shows(b"\x1b[38;2;1;2;3mA\x1b[8m", "\x1b[38;2;1;2;3mA\x1b[8m\x1b[0m");
    }

    #[test]
    fn other_sequences_become_text() {
        assert_shows(b"\x1b]52;c;aGk=\x07", r"\u{1b}]52;c;aGk=\u{7}");
        assert_shows(b"\x1b[2J\x1b[6n\x1b[>4;2m", r"\u{1b}[2J\u{1b}[6n\u{1b}[>4;2m");
        assert_shows(b"\x1b\x1b[1", r"\u{1b}\u{1b}[1");
        assert_shows("\u{9b}2J\u{202e}\x08".as_bytes(), r"\u{9b}2J\u{202e}\u{8}");
        assert_shows(b"\x9b2J\xe2\x96 \xe2", "\u{fffd}2J\u{fffd} \u{fffd}");
    }

    #[test]
    fn an_endless_sequence_is_not_held_back() {
        let digits = "1".repeat(200);
        assert_eq!(
            Filter::default().pass(format!("\x1b[{digits}").as_bytes()),
            format!(r"\u{{1b}}[{digits}")
        );
    }
}

//! Users' text within a Markdown table.

use exportgate_core::printable;

/// A message within a table's cell. What it has in backticks is code, and nothing else is markup.
pub(super) fn markdown(message: &str) -> String {
    let escape = |c: char| {
        let is_markup = c.is_ascii_punctuation() && !",;'".contains(c);
        is_markup.then_some('\\').into_iter().chain([c])
    };
    let parts = message.split('`').zip([false, true].into_iter().cycle());
    let part = |(text, is_code): (&str, bool)| {
        if is_code { code(text) } else { printable(text).chars().flat_map(escape).collect() }
    };
    parts.map(part).collect::<Vec<String>>().concat().replace("``", "` `")
}

/// `text` as code within a table's cell, which nothing in it can end.
pub(super) fn code(text: &str) -> String {
    let text = printable(text).replace('`', "'").replace("\\|", "\\ |").replace('|', "\\|");
    if text.is_empty() { text } else { format!("`{text}`") }
}

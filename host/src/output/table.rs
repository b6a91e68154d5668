//! Text in columns.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

use anstyle::Style;
use exportgate_core::printable;

/// A cell that is wider than this does not widen its column, and pushes on its own row alone.
const MAX_WIDTH: usize = 80;

#[derive(Debug, Default)]
pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(style: Style, text: impl Display) -> Self {
        Self { text: printable(&text.to_string()).into_owned(), style }
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

#[derive(Debug)]
enum Row {
    Cells(Vec<Cell>),
    /// Stands outside the columns.
    Line(String),
    /// Starts at a column, and runs on through the others.
    Hanging(usize, Cell),
}

/// Rows whose cells line up. A column that is empty throughout takes no room.
#[derive(Debug, Default)]
pub(crate) struct Table {
    rows: Vec<Row>,
    widths: Vec<usize>,
}

impl Table {
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let cells: Vec<Cell> = cells.into_iter().collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = (*width).max(if cell.width() > MAX_WIDTH { 1 } else { cell.width() });
        }
        self.rows.push(Row::Cells(cells));
    }

    pub(crate) fn line(&mut self, line: impl Into<String>) {
        self.rows.push(Row::Line(line.into()));
    }

    pub(crate) fn hanging(&mut self, column: usize, cell: Cell) {
        self.rows.push(Row::Hanging(column, cell));
    }

    pub(crate) fn write(&self, out: &mut dyn Write, indent: usize) -> io::Result<()> {
        for row in &self.rows {
            match row {
                Row::Line(line) => out.write_all(line.as_bytes())?,
                Row::Hanging(column, Cell { text, style }) => {
                    let passed = self.widths.iter().take(*column).filter(|width| **width > 0);
                    let gap = indent + passed.map(|width| width + 2).sum::<usize>();
                    write!(out, "{:gap$}{style}{text}{style:#}", "")?;
                }
                Row::Cells(cells) => {
                    let mut gap = indent;
                    for (cell, width) in cells.iter().zip(&self.widths).filter(|(_, w)| **w > 0) {
                        let Cell { text, style } = cell;
                        if !text.is_empty() {
                            write!(out, "{:gap$}{style}{text}{style:#}", "")?;
                            gap = 0;
                        }
                        gap += width.saturating_sub(cell.width()) + 2;
                    }
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// As many names as fit a narrow column, and how many more there are; or all, if it is `wide`.
pub(crate) fn fitted(names: &[Arc<str>], wide: bool) -> String {
    let mut room = if wide { usize::MAX } else { 36 };
    let fitting = names.iter().map_while(|name| {
        room = room.checked_sub(name.len() + 1)?;
        Some(())
    });
    match names.split_at_checked(fitting.count().max(1)) {
        Some((shown, rest @ [_, ..])) => format!("{},+{}", shown.join(","), rest.len()),
        _ => names.join(","),
    }
}

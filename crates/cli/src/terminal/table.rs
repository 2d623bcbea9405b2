//! Columns, as kubectl lays them out.

use super::{Line, Tone};

const GAP: usize = 2;

/// With no `header`, only the rows. A row's last cell widens no column, so it may run on.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    let titles = header.iter().map(|title| Line::toned(Tone::Strong, title)).collect::<Vec<_>>();
    let rows: Vec<_> = (!titles.is_empty()).then_some(titles).into_iter().chain(rows).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row).take(row.len().saturating_sub(1)) {
            *width = cell.width().max(*width);
        }
    }
    let lay_out = |row: Vec<Line>| {
        row.into_iter().zip(&widths).fold(Line::default(), |line, (cell, width)| {
            let padding = if *width == 0 { 0 } else { (width + GAP).saturating_sub(cell.width()) };
            line.join(cell).plain(" ".repeat(padding))
        })
    };
    rows.into_iter().map(lay_out).collect()
}

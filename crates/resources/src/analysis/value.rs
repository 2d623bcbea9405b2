//! A measurement's value, which status holds as text.

const CUT_MARK: &str = "...";

/// The numbers in a value such as `0.3` or `[0.3,NaN]`. Empty if it holds anything else.
pub fn measured_numbers(value: &str) -> Vec<f64> {
    let list = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let parse = |text: &str| text.trim().trim_matches('"').parse::<f64>().ok();
    let parsed = match list {
        Some(list) => list.split(',').map(parse).collect(),
        None => parse(value).map(|only| vec![only]),
    };
    parsed.unwrap_or_default()
}

/// The lowest and the highest of the finite numbers.
pub fn finite_range(numbers: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = numbers.into_iter().filter(|it| it.is_finite());
    finite.map(|it| (it, it)).reduce(|(least, most), (it, _)| (least.min(it), most.max(it)))
}

/// Fits a value into `most_bytes`, which must leave room for three numbers. A list of numbers stays a list, of those
/// that can break a limit: the lowest, the highest and one that is not finite. Other text is cut and marked.
pub fn short_value(value: &str, most_bytes: usize) -> String {
    if value.len() <= most_bytes {
        return value.to_owned();
    }
    let numbers = measured_numbers(value);
    let mut kept =
        finite_range(numbers.iter().copied()).map_or(Vec::new(), |(least, most)| vec![least, most]);
    kept.dedup();
    kept.extend(numbers.iter().find(|it| !it.is_finite()));
    if kept.is_empty() {
        let end = value.floor_char_boundary(most_bytes.saturating_sub(CUT_MARK.len()));
        return format!("{}{CUT_MARK}", &value[..end]);
    }
    format!("{kept:?}").replace(' ', "")
}

//! Kubernetes' resource quantities, such as `500m` and `1.5Gi`.

use std::fmt;

use serde_json::Value;

/// Each is 1000 times the one before, from 10⁻⁹.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1024 times the one before.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const NANOS_PER_UNIT: u128 = 1_000_000_000;

/// Displays as Kubernetes writes it back.
pub struct Quantity {
    is_negative: bool,
    nanos: u128,
    notation: Notation,
    /// Kubernetes keeps the original text if it passes a quick check for canonical form, as even `1.250` and `+1` do.
    kept_spelling: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// `None` for what is no quantity, or is over 10²⁹.
    pub fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Null => Self::parse("0"),
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) if number.is_f64() => Self::parse(&number.as_f64()?.to_string()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// Rounded away from zero, as the API server rounds requests and limits.
    pub fn thousandths(&self) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        format!("{sign}{}", self.nanos.div_ceil(NANOS_PER_UNIT / 1000))
    }

    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = unsigned.strip_suffix(suffix)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (notation, power_of_ten, power_of_1024) = read_suffix(suffix)?;
        let scale = power_of_ten.checked_sub(fraction.len().try_into().ok()?)?;

        let scaled = digits.checked_mul(1024_u128.pow(power_of_1024))?;
        let shift = scale.checked_add(9)?;
        let factor = 10_u128.checked_pow(shift.unsigned_abs());
        let nanos = if shift < 0 {
            scaled.div_ceil(factor.unwrap_or(u128::MAX))
        } else {
            scaled.checked_mul(factor?)?
        };

        let whole_digits = whole.trim_start_matches('0').len();
        let looks_canonical = if notation == Notation::Binary {
            fraction.is_empty()
                && whole_digits + 3 * power_of_1024 as usize <= 14
                && !digits.is_multiple_of(8)
        } else {
            let is_short = whole_digits > 0 && whole_digits + fraction.len() <= 18;
            is_short && shift >= 0 && scale % 3 == 0 && !digits.is_multiple_of(1000)
        };
        let most = if notation == Notation::Binary { i64::MAX as u128 * NANOS_PER_UNIT } else { u128::MAX };
        Some(Self {
            is_negative: text.starts_with('-') && nanos > 0,
            nanos: nanos.min(most),
            notation,
            kept_spelling: looks_canonical.then(|| text.to_owned()),
        })
    }
}

/// The notation, and the powers of 10 and of 1024 that the suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i32, u32)> {
    if let Some((power, _)) = (-9..).step_by(3).zip(DECIMAL_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((Notation::Decimal, power, 0));
    }
    if let Some((power, _)) = (0..).zip(BINARY_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((Notation::Binary, 0, power));
    }
    Some((Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0))
}

/// Divides by `base` as often as that is exact, up to `most` times; also says how often.
fn reduce(mut number: u128, base: u128, most: usize) -> (u128, usize) {
    let mut times = 0;
    while times < most && number.is_multiple_of(base) {
        number /= base;
        times += 1;
    }
    (number, times)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(spelling) = &self.kept_spelling {
            return f.write_str(spelling);
        }
        if self.nanos == 0 {
            return f.write_str("0");
        }
        let sign = if self.is_negative { "-" } else { "" };
        let units = self.nanos / NANOS_PER_UNIT;
        if self.notation == Notation::Binary && units >= 1024 && self.nanos.is_multiple_of(NANOS_PER_UNIT) {
            let (number, suffix) = reduce(units, 1024, BINARY_SUFFIXES.len() - 1);
            return write!(f, "{sign}{number}{}", BINARY_SUFFIXES[suffix]);
        }
        let (number, suffix) = reduce(self.nanos, 1000, usize::MAX);
        match DECIMAL_SUFFIXES.get(suffix) {
            Some(name) if name.is_empty() || self.notation != Notation::Exponent => {
                write!(f, "{sign}{number}{name}")
            }
            _ => write!(f, "{sign}{number}e{}", 3 * suffix as i32 - 9),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_written_as_kubernetes_writes_them() {
        let cases = [
            (json!(0.5), Some("500m")),
            (json!(2), Some("2")),
            (json!(128_000_000), Some("128M")),
            (json!("1000m"), Some("1")),
            (json!("1.5"), Some("1500m")),
            (json!("1.250"), Some("1.250")),
            (json!("0.0000000001"), Some("1n")),
            (json!("1.5Gi"), Some("1536Mi")),
            (json!("2048Mi"), Some("2Gi")),
            (json!("0.1Gi"), Some("107374182400m")),
            (json!("0.5Ki"), Some("512")),
            (json!("1e4"), Some("10e3")),
            (json!("0Mi"), Some("0")),
            (json!("1GB"), None),
            (json!("1.2.3"), None),
            (json!("1e2147483647"), None),
            (json!(""), None),
        ];
        for (written, want) in cases {
            assert_eq!(Quantity::read(&written).map(|read| read.to_string()).as_deref(), want, "{written}");
        }
    }
}

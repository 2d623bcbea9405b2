//! Conditions as users write them, on the results that providers give.

mod gaps;
mod hostile;
mod language;
mod paths;
mod several;

use jiff::Timestamp;
use sluice_expr::{Sample, Verdict, judge};

const NOW: Timestamp = Timestamp::constant(1_700_000_000, 0);

fn json(text: &str) -> Sample {
    Sample::from(&serde_json::from_str::<serde_json::Value>(text).expect("the sample should be JSON"))
}

fn vector(numbers: &[f64]) -> Sample {
    numbers.to_vec().into()
}

/// The verdict of a success condition, or the error's message.
fn success(condition: &str, result: &Sample) -> Result<Verdict, String> {
    judge(Some(condition), None, result, NOW).map(|judged| judged.verdict).map_err(|error| error.to_string())
}

//! Limits the parsing of replies, so that one run's large replies cannot hold up other runs.

use sluice_controller::{Answer, Reservation};
use tokio::sync::Semaphore;

/// Conditions are evaluated on the loop that serves all runs.
const MOST_VALUES: usize = 100_000;

/// A reply can take many times its size while it is parsed.
static PARSING_LARGE: Semaphore = Semaphore::const_new(1);
static PARSING_SMALL: Semaphore = Semaphore::const_new(2);

/// Runs `parse` on a blocking thread, once one of a few slots is free. A large reply's `reservation` stays with its
/// answer.
pub async fn in_background(
    reservation: Option<Reservation>,
    parse: impl FnOnce() -> Result<Answer, String> + Send + 'static,
) -> Result<Answer, String> {
    let slot = if reservation.is_some() { &PARSING_LARGE } else { &PARSING_SMALL }.acquire().await;
    let parsed = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        let answer = parse()?;
        Ok(match reservation {
            Some(reservation) => Answer::Large(Box::new(answer), reservation),
            None => answer,
        })
    });
    parsed.await.map_err(|_| "the reply cannot be parsed")?
}

pub fn check_size(values: usize, fix: &str) -> Result<(), String> {
    if values > MOST_VALUES {
        return Err(format!("the result has more than {MOST_VALUES} values; {fix}"));
    }
    Ok(())
}

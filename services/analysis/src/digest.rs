//! Bounds on turning replies into readings, so that one run's large replies hold up no other run.

use tokio::sync::Semaphore;

/// Conditions are evaluated on the loop that serves all runs.
const MOST_VALUES: usize = 100_000;

/// A reply can take thirty times its size while it is parsed.
static PARSING: Semaphore = Semaphore::const_new(2);

/// Runs `parse` on a thread of its own, in its turn.
pub async fn aside<T: Send + 'static>(
    parse: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let turn = PARSING.acquire().await;
    let parsed = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        parse()
    });
    parsed.await.map_err(|_| "the reply cannot be parsed")?
}

pub fn check_size(values: usize, fix: &str) -> Result<(), String> {
    if values > MOST_VALUES {
        return Err(format!("the result has more than {MOST_VALUES} values; {fix}"));
    }
    Ok(())
}

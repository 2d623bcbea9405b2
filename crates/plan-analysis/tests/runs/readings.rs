//! Pages and large answers.

use std::sync::Arc;

use sluice_controller::{Answer, Reading, Reservation};
use sluice_resources::AnalysisPhase::{Error, Failed, Successful};

use crate::bench::{Bench, WEB};

fn measuring(conditions: &str) -> Bench {
    Bench::new(&format!("metrics: [{{name: m, {WEB}, consecutiveErrorLimit: 0, {conditions}}}]"))
}

#[test]
fn a_page_passes_only_conditions_that_another_page_would_not() {
    for (conditions, was_redirected, phase) in [
        ("failureCondition: result == 'down'", false, Error),
        ("failureCondition: result contains 'error'", false, Error),
        ("successCondition: result != 'down'", false, Error),
        ("", true, Error),
        ("", false, Successful),
        ("successCondition: result contains 'Shop'", true, Successful),
        ("failureCondition: result not contains 'Shop'", false, Successful),
        ("failureCondition: result contains 'Shop'", false, Failed),
    ] {
        let mut bench = measuring(conditions);
        let page = Reading::Page { text: "<html>Shop</html>".to_owned(), was_redirected };
        bench.answer(Ok(Answer::Reading(page, Vec::new())));
        let (ending, message) = bench.ending();
        assert_eq!((ending, message.contains("no data")), (phase, phase == Error), "{conditions}: {message}");
    }
}

#[test]
fn a_large_answer_frees_its_share_of_the_budget_once_it_is_judged() {
    let (mut bench, share) = (measuring("successCondition: len(result) == 5000"), Arc::new(()));
    let answer = Answer::Reading(Reading::Text("x".repeat(5000)), Vec::new());
    bench.answer(Ok(Answer::Large(Box::new(answer), Reservation(share.clone()))));
    assert_eq!((bench.status().phase, Arc::strong_count(&share)), (Successful, 1));
}

//! The bound on answers in flight.

use std::{
    pin::{Pin, pin},
    task::{Context, Waker},
};

use sluice_resources::WebMetric;
use tokio::{task::JoinSet, time::Instant};

use super::*;
use crate::{
    budget::{Budget, PERMITS, PERMITS_PER_RUN, SMALL_BYTES},
    exchange::Exchange,
};

fn must_wait(work: Pin<&mut impl Future>) -> bool {
    work.poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[tokio::test]
async fn all_runs_together_hold_at_most_64_mib_of_large_replies() {
    let (budget, last, mut held) = (Budget::default(), run("last"), Vec::new());
    for index in 0..(64 << 20) / MOST_REPLY_BYTES {
        held.push(budget.reserve(&run(&index.to_string())).await);
    }
    let mut one_more = pin!(budget.reserve(&last));
    assert!(held.len() == PERMITS && must_wait(one_more.as_mut()));
    held.pop();
    one_more.await;
}

#[tokio::test]
async fn a_hundred_large_answers_come_only_as_fast_as_they_are_judged_and_hold_up_no_others() {
    let server = Server::start(|seen| "x".repeat(SMALL_BYTES + usize::from(seen.line == "GET /large")));
    let http = Arc::new(allowing(""));
    let ask = |name: &'static str, path: &str| {
        let metric =
            WebMetric { url: format!("{}/{path}", server.url), timeout_seconds: 600, ..WebMetric::default() };
        let http = http.clone();
        async move { web::ask(&http, &run(name), &metric, TRACE).await.unwrap() }
    };
    let mut asked: JoinSet<_> = (0..100).map(|_| ask("a", "large")).collect();
    for _ in 0..100 / PERMITS_PER_RUN {
        let mut unjudged = Vec::new();
        while unjudged.len() < PERMITS_PER_RUN {
            unjudged.push(asked.join_next().await.unwrap().unwrap());
        }
        assert!(matches!(ask("a", "small").await, Answer::Reading(..)));
        assert!(matches!(ask("b", "large").await, Answer::Large(..)));
        assert!(unjudged.iter().all(|answer| matches!(answer, Answer::Large(..))));
        assert!(must_wait(pin!(http.budget.reserve(&run("a")))) && asked.try_join_next().is_none());
    }
    assert!(asked.is_empty());
}

#[tokio::test]
async fn the_wait_for_a_permit_does_not_count_against_the_time_limit() {
    let (http, run, mut held) = (allowing(""), run("a"), Vec::new());
    while held.len() < PERMITS_PER_RUN {
        held.push(http.budget.reserve(&run).await);
    }
    let mut exchange = Exchange::new(&http, &run, false, SignedDuration::from_secs(1), "timeout");
    let deadline = exchange.deadline;
    let waited = {
        let mut waiting = pin!(exchange.reserve());
        assert!(must_wait(waiting.as_mut()));
        let since = Instant::now();
        drop(held);
        let waited = since.elapsed();
        waiting.await;
        waited
    };
    assert!(exchange.deadline > deadline && exchange.deadline >= deadline + waited);
}

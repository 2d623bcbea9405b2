//! The API server's `Retry-After`: reads it, and holds requests back until it has passed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Instant,
};

use http::{Response, header::RETRY_AFTER};
use http_body_util::BodyExt;
use kube::client::DynBody;
use serde_json::{Value, json};
use sluice_resources::Id;
use tower::BoxError;

use crate::failure::Failure;

/// Middleware that copies the header into the error's `Status`. kube drops an error's headers, and an API server
/// that sheds load states the wait nowhere else. Like client-go, it reads only a number of seconds.
pub async fn copy_into_status(response: Response<Box<DynBody>>) -> Result<Response<Box<DynBody>>, BoxError> {
    let code = response.status().as_u16();
    let header = response.headers().get(RETRY_AFTER).filter(|_| matches!(code, 429 | 500..));
    let Some(seconds) = header.and_then(|value| value.to_str().ok()?.parse::<u32>().ok()) else {
        return Ok(response);
    };
    let body = response.into_body().collect().await?.to_bytes();
    let given: Value = serde_json::from_slice(&body).unwrap_or_default();
    let text = String::from_utf8_lossy(&body);
    let status = json!({
        "status": "Failure",
        "code": code,
        "reason": given["reason"].as_str().unwrap_or_default(),
        "message": given["message"].as_str().unwrap_or(&text),
        "details": {
            "retryAfterSeconds": seconds,
            "causes": given["details"]["causes"].as_array().cloned().unwrap_or_default(),
        },
    });
    Err(kube::Error::Api(serde_json::from_value(status)?).into())
}

/// The objects whose last request got a 429 with `Retry-After`. Sleeping inside the request would block all passes of
/// its Rollout, so a retry that comes too soon fails here with the same error instead.
#[derive(Clone, Default)]
pub struct Throttled(Arc<Mutex<HashMap<Id, (Instant, Failure)>>>);

impl Throttled {
    pub fn check(&self, target: &Id, now: Instant) -> Result<(), Failure> {
        let mut waits = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waits.retain(|_, (until, _)| now < *until);
        waits.get(target).map_or(Ok(()), |(_, failure)| Err(failure.clone()))
    }

    pub fn note(&self, target: &Id, failure: &Failure, now: Instant) {
        if failure.code() == 429 && !failure.retry_after().is_zero() {
            let wait = (now + failure.retry_after(), failure.clone());
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(target.clone(), wait);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kube::core::Status;
    use sluice_resources::{Key, Kind};

    use super::*;

    #[test]
    fn only_the_throttled_object_waits_and_only_for_the_time_given() {
        let status = json!({"code": 429, "details": {"retryAfterSeconds": 8}});
        let failure = Failure::from(&serde_json::from_value::<Status>(status).unwrap());
        let [web, api] = ["web", "api"].map(|name| (Kind::Service, Key::new("shop", name)));
        let (throttled, start) = (Throttled::default(), Instant::now());
        throttled.note(&web, &failure, start);
        let waits = |target, second| throttled.check(target, start + Duration::from_secs(second)).is_err();
        assert_eq!([waits(&api, 1), waits(&web, 7), waits(&web, 8)], [false, true, false]);
    }
}

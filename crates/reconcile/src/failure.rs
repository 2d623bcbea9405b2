//! What a failed call means for the request that made it.

use std::{error::Error, iter, time::Duration};

use kube::core::Status;
use sluice_controller::Outcome;

/// The text is cut to this length because it ends up in a Rollout's status.
const LONGEST_TEXT: usize = 512;

/// Keeps one wrong header from stopping a watch for hours.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Phrases by which the API server says, in a 400, that the body does not fit the kind's schema.
const UNDECODABLE: [&str; 3] = ["cannot be handled as", "strict decoding error", "cannot unmarshal"];

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    cause: Cause,
    text: String,
    retry_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    Answered(u16),
    NotSent,
    Unanswered,
    /// The answer did not parse.
    Garbled,
}

impl Failure {
    fn new(cause: Cause, text: &str) -> Self {
        Self { cause, text: one_line(text), retry_after: Duration::ZERO }
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::new(Cause::Unanswered, &format!("the API server did not answer within {}s", limit.as_secs()))
    }

    pub fn not_sent(why: &str) -> Self {
        Self::new(Cause::NotSent, why)
    }

    pub fn expired(why: &str) -> Self {
        Self::new(Cause::Answered(410), why)
    }

    /// The HTTP status, or 0 for no answer.
    pub fn code(&self) -> u16 {
        if let Cause::Answered(code) = self.cause { code } else { 0 }
    }

    /// How long the server asked us to wait. Zero if it did not say.
    pub fn retry_after(&self) -> Duration {
        self.retry_after
    }

    pub fn is_not_found(&self) -> bool {
        self.cause == Cause::Answered(404)
    }

    /// The watch is too far behind to go on, which is routine.
    pub fn is_expired(&self) -> bool {
        self.cause == Cause::Answered(410)
    }

    /// Someone else has changed, deleted or created the object.
    pub fn is_stale(&self) -> bool {
        matches!(self.cause, Cause::Answered(404 | 409))
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.cause == Cause::Answered(403) && self.text.contains("because it is being terminated")
    }

    /// The server was unreachable or busy, so the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self.cause,
            Cause::Answered(429 | 500..) | Cause::NotSent | Cause::Unanswered | Cause::Garbled
        )
    }

    /// Whether a watch can resume from its last version. After a 500 or an unparsable event it must not, because it
    /// could hit the same error for ever.
    pub fn is_resumable(&self) -> bool {
        self.is_transient() && !matches!(self.cause, Cause::Answered(500) | Cause::Garbled)
    }

    pub fn into_outcome(self) -> Outcome {
        let undecodable = UNDECODABLE.iter().any(|words| self.text.contains(words));
        match self.cause {
            Cause::Answered(422) => Outcome::Invalid(self.text),
            Cause::Answered(400) if undecodable => Outcome::Invalid(self.text),
            Cause::Answered(408) => Outcome::Unknown(self.text),
            Cause::Answered(400..500) | Cause::NotSent => Outcome::Refused(self.text),
            Cause::Answered(_) | Cause::Unanswered | Cause::Garbled => Outcome::Unknown(self.text),
        }
    }
}

impl From<&Status> for Failure {
    fn from(status: &Status) -> Self {
        let code = format!("the API server answered {}", status.code);
        let message = if status.message.is_empty() { &code } else { &status.message };
        // When an eviction is refused, only the details name the PodDisruptionBudget.
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        let budget =
            causes.find(|cause| cause.reason == "DisruptionBudget").map_or("", |cause| &cause.message);
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        Self {
            retry_after: Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER),
            ..Self::new(Cause::Answered(status.code), &format!("{message} {budget}"))
        }
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        let chain = || iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
        let root = chain().last().map(ToString::to_string).unwrap_or_default();
        let never_connected = chain()
            .filter_map(|error| error.downcast_ref::<hyper_util::client::legacy::Error>())
            .any(|error| error.is_connect());
        match &error {
            kube::Error::Api(status) => Self::from(&**status),
            kube::Error::BuildRequest(_) | kube::Error::Auth(_) => Self::not_sent(&error.to_string()),
            kube::Error::SerdeError(_) => {
                Self::new(Cause::Garbled, &format!("no usable answer from the API server: {root}"))
            }
            _ if never_connected => Self::not_sent(&format!("cannot reach the API server: {root}")),
            _ => Self::new(Cause::Unanswered, &format!("no usable answer from the API server: {root}")),
        }
    }
}

pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if line.len() > LONGEST_TEXT {
        line.truncate(line.floor_char_boundary(LONGEST_TEXT));
        line.push_str("...");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_classed_by_whether_the_write_could_land() {
        type Class = fn(String) -> Outcome;
        let cases: [(u16, &str, Class); 8] = [
            (422, "spec.template.spec.containers: Required value", Outcome::Invalid),
            (
                400,
                "cannot be handled as a ReplicaSet: strict decoding error: unknown field",
                Outcome::Invalid,
            ),
            (400, "admission webhook denied the request", Outcome::Refused),
            (403, "exceeded quota", Outcome::Refused),
            (429, "too many requests", Outcome::Refused),
            (408, "request timeout", Outcome::Unknown),
            (500, "etcdserver: leader changed", Outcome::Unknown),
            (504, "timeout", Outcome::Unknown),
        ];
        for (code, message, class) in cases {
            let error = kube::Error::Api(Status::failure(message, "").with_code(code).boxed());
            assert_eq!(Failure::from(error).into_outcome(), class(message.into()), "{code}");
        }
    }

    #[test]
    fn silence_leaves_the_result_unknown() {
        let broken =
            kube::Error::Service(Box::new(std::io::Error::from(std::io::ErrorKind::ConnectionReset)));
        for failure in [broken.into(), Failure::timed_out(Duration::from_secs(10))] {
            assert!(matches!(failure.into_outcome(), Outcome::Unknown(_)));
        }
    }

    #[test]
    fn text_becomes_one_bounded_line() {
        assert_eq!(one_line("2 errors:\n\t* first\r\n\t* second\n"), "2 errors: * first * second");
        assert_eq!(one_line(&"\u{20ac}".repeat(999)), "\u{20ac}".repeat(170) + "...");
    }
}

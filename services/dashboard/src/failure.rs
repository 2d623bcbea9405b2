//! A request that fails, as `{"message": ...}`.

use axum::{
    Json,
    extract::rejection::JsonRejection,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;
use sluice_client::Error;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::NotFound { .. } | Error::NotServed(_) => StatusCode::NOT_FOUND,
            Error::Pointless(_) => StatusCode::CONFLICT,
            Error::Refused { code: code @ 400..500, .. } => {
                StatusCode::from_u16(*code).unwrap_or(StatusCode::BAD_REQUEST)
            }
            Error::Refused { .. } | Error::Unanswered(_) | Error::Unreadable { .. } => {
                StatusCode::BAD_GATEWAY
            }
        };
        Self::new(status, error)
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        // The header lets the page tell our answers from those of a proxy in front of us.
        (self.status, [("sluice-failure", "true")], Json(json!({"message": self.message}))).into_response()
    }
}

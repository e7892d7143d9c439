//! The one shape of a failed request.

use axum::Json;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use callgauge_analyzer::{Error, RunName};

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct Problem {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    /// What went wrong. For a bad parameter, it starts with the parameter's name.
    pub(crate) error: String,
    /// Where an id fits several runs, the first few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(inline)]
    pub(crate) candidates: Vec<RunName>,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), candidates: Vec::new() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if let Error::NotFound(problem) = error {
            return Self::new(StatusCode::NOT_FOUND, problem);
        }
        if let Error::Ambiguous { candidates, .. } = &error {
            return Self { candidates: candidates.clone(), ..Self::new(StatusCode::NOT_FOUND, error.to_string()) };
        }
        if error.is_callers_fault() {
            return Self::new(StatusCode::BAD_REQUEST, error.to_string());
        }
        tracing::error!(cause = &error as &dyn std::error::Error, "a query failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<BytesRejection> for Problem {
    fn from(rejection: BytesRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

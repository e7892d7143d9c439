//! The parameter `team`, which picks the stores that a request reads.
//!
//! It only ever narrows. What a token may see is settled before, by the [`Api`](super::Api) that its requests are given to.

use axum::Router;
use axum::extract::Request;
use axum::middleware::{self, Next};
use callgauge_analyzer::Filter;
use callgauge_model::Time;
use url::form_urlencoded;

use super::parameters::set_filter;

tokio::task_local! {
    static ASKED: Vec<String>;
}

/// Makes every question that `routes` ask read only the teams that the request names.
pub fn narrowed_by_team(routes: Router) -> Router {
    routes.layer(middleware::from_fn(|request: Request, next: Next| {
        let mut filter = Filter::default();
        let parameters = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        // Only a time can be refused.
        parameters
            .filter(|(name, _)| name == "team")
            .for_each(|(name, value)| drop(set_filter(&mut filter, &name, &value, Time(0))));
        ASKED.scope(filter.team, next.run(request))
    }))
}

/// The teams that the request of this task names.
pub(super) fn asked_teams() -> Vec<String> {
    ASKED.try_with(Vec::clone).unwrap_or_default()
}

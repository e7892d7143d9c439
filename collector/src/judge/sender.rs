//! Who sent the records of one resource and scope.

use std::sync::Arc;

use callgauge_model::{Origin, Redacted, UsageRecord};

use super::collector::Collector;
use super::names::Names;
use crate::record::Scope;
use crate::schema::Service;
use crate::value::Value;

/// The version that is stored with every record. Raise it when the same content would be judged differently.
pub const RULES_VERSION: u16 = 2;

/// The resource attributes that [`Origin`] has fields for.
const SERVICE: &[&str] = &["service.name"];
const NAMESPACE: &[&str] = &["service.namespace"];
const VERSION: &[&str] = &["service.version"];
const ENVIRONMENT: &[&str] = &["deployment.environment.name", "deployment.environment"];

pub(super) struct Sender {
    pub origin: Arc<Origin>,
    pub service: Service,
    pub service_key: u64,
}

impl Sender {
    pub fn of<'a>(scope: &Scope<'a>, collector: &Collector, names: &mut Names<'_, 'a>) -> Self {
        let text = |keys| {
            let [own, default] = [scope.resource, scope.defaults].map(|given| Value::Map(given).first_of(keys).text());
            // OpenTelemetry's SDKs make up such a name for a service that has none.
            own.filter(|name| !name.is_empty() && !name.starts_with(UsageRecord::UNNAMED_SERVICE)).or(default).or(own)
        };
        let has_field = |key| [SERVICE, NAMESPACE, VERSION, ENVIRONMENT].iter().any(|keys| keys.contains(key));
        let others = scope.resource.iter().filter(|(key, value)| !has_field(key) || value.text().is_none());
        // Some programs give their runtime's version as their own.
        let is_runtimes = |version: &&str| Some(version.trim_start_matches('v')) == text(&["process.runtime.version"]);
        let origin = Origin {
            service: names.name(text(SERVICE)),
            namespace: names.name(text(NAMESPACE)),
            version: names.name(text(VERSION).filter(|version| !is_runtimes(version))),
            environment: names.name(text(ENVIRONMENT)),
            scope: names.name(Some(scope.name)),
            scope_version: names.name(Some(scope.version)),
            attributes: names.attributes(others.chain(scope.attributes)),
            rules_version: RULES_VERSION,
            key_id: collector.privacy.key_id(),
            conversation_gap: collector.runs.conversation_gap(text(SERVICE).unwrap_or_default()),
        };
        let service = Service {
            environment: origin.environment.clone(),
            name: origin.service.clone().or(Some(Redacted::literal(UsageRecord::UNNAMED_SERVICE))),
            version: origin.version.clone(),
        };
        Self { origin: Arc::new(origin), service_key: collector.schemas.service_key(&service), service }
    }
}

//! Stores in a bucket. The ignored tests need `minio` on the PATH.
//!
//! Every command gets an endpoint on loopback and keys, so the client never looks for a metadata service.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use axum::http::{Method, StatusCode, Uri};
use itertools::Itertools;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::Value;

use super::file_of;
use crate::serve::{Ask, Server, eventually};
use crate::support::Scratch;

const USER: &str = "tester";
const PASSWORD: &str = "a password for tests only";

pub struct Bucket {
    scratch: Scratch,
    address: String,
}

impl Bucket {
    /// The listener holds the port.
    fn on_a_free_port() -> (Self, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        (Self { scratch: Scratch::new(), address: listener.local_addr().unwrap().to_string() }, listener)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.scratch.command();
        command.env("CALLGAUGE_DATA", "s3://traces/agents").env("AWS_ENDPOINT_URL", format!("http://{}", self.address));
        command.env("AWS_ACCESS_KEY_ID", USER).env("AWS_SECRET_ACCESS_KEY", PASSWORD).args(arguments);
        command
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn run_ids(&self) -> Vec<String> {
        let table = self.run(&["sql", "--format", "csv", "SELECT run_id FROM runs ORDER BY 1"]);
        table.lines().skip(1).map(String::from).collect()
    }

    fn start_minio(&self) -> Killed {
        std::fs::create_dir_all(self.scratch.path("minio/traces")).unwrap();
        let mut minio = Command::new("minio");
        minio.arg("server").arg(self.scratch.path("minio")).args(["--address", &self.address]);
        minio.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_ROOT_USER", USER)]);
        minio.env("MINIO_ROOT_PASSWORD", PASSWORD).env("HOME", self.scratch.path("home"));
        let minio =
            Killed(minio.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("`minio` is not on the PATH"));
        eventually(|| self.command(&["compact"]).output().unwrap().status.success());
        minio
    }

    pub fn in_minio() -> (Self, Killed) {
        let (bucket, _) = Self::on_a_free_port();
        let minio = bucket.start_minio();
        (bucket, minio)
    }
}

pub struct Killed(pub Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(cause) && !message.contains(PASSWORD), "{message}");
}

/// The example agent's recorded runs, as one request.
pub fn recorded() -> ExportTraceServiceRequest {
    let requests = callgauge_sample_traces::bundle::requests(std::time::SystemTime::now()).unwrap();
    ExportTraceServiceRequest::decode(&*requests.concat()).unwrap()
}

/// Every `parts`th span, from the one at `part`.
pub fn share(request: &ExportTraceServiceRequest, part: usize, parts: usize) -> ExportTraceServiceRequest {
    let (mut request, mut numbers) = (request.clone(), 0..);
    for scope in request.resource_spans.iter_mut().flat_map(|resource| &mut resource.scope_spans) {
        scope.spans.retain(|_| numbers.next().unwrap() % parts == part);
    }
    request
}

fn serve(listener: TcpListener, routes: axum::Router) -> tokio::runtime::Runtime {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    listener.set_nonblocking(true).unwrap();
    runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await });
    runtime
}

#[test]
fn a_conflict_is_retried_and_not_taken_for_a_name_in_use() {
    let (bucket, listener) = Bucket::on_a_free_port();
    let (written, writes) = std::sync::mpsc::channel();
    let replies = [StatusCode::CONFLICT, StatusCode::OK, StatusCode::CONFLICT, StatusCode::PRECONDITION_FAILED];
    let replies = std::sync::Arc::new(std::sync::Mutex::new(replies.into_iter()));
    let contended = axum::Router::new().fallback(async move |method: Method, uri: Uri| {
        let status = match method {
            Method::PUT => {
                written.send(uri.path().rsplit('/').next().unwrap().to_owned()).unwrap();
                replies.lock().unwrap().next().unwrap_or(StatusCode::CONFLICT)
            }
            _ => StatusCode::OK,
        };
        (status, [("etag", "\"1\"")], "<ListBucketResult></ListBucketResult>")
    });
    let _serving = serve(listener, contended);

    assert_refused(&mut bucket.command(&["import", &file_of(&bucket.scratch, &[("ann", 1)])]), "409 Conflict");
    let writes = writes.try_iter().dedup_with_count().collect_vec();
    assert_eq!(writes, [(4, "probe".into()), (5, "0000000001.json".into())]);
}

#[test]
fn a_server_that_ignores_create_only_writes_is_refused_before_any_data_goes_in() {
    let (bucket, listener) = Bucket::on_a_free_port();
    let (written, writes) = std::sync::mpsc::channel();
    let careless = axum::Router::new().fallback(async move |method: Method, uri: Uri| {
        if method == Method::PUT {
            written.send(uri.path().to_owned()).unwrap();
        }
        ([("etag", "\"1\"")], "<ListBucketResult></ListBucketResult>")
    });
    let _serving = serve(listener, careless);

    assert_refused(&mut bucket.command(&["import", &file_of(&bucket.scratch, &[("ann", 1)])]), "create-only");
    assert_eq!(writes.try_iter().dedup().collect_vec(), ["/traces/agents/probe"]);
}

#[test]
fn a_bucket_that_does_not_answer_is_given_up_on() {
    let (bucket, _silent) = Bucket::on_a_free_port();
    let config = bucket.scratch.write("config.toml", "[store]\ntimeout = \"1s\"");
    assert_refused(&mut bucket.command(&["report", "--config", &config]), "did not answer in 1 s");
    assert_refused(bucket.command(&["report"]).env("AWS_ENDPOINT_URL", &bucket.address), "http://");
}

#[test]
#[ignore = "needs minio"]
fn each_mistake_in_setting_up_a_bucket_is_named() {
    let (bucket, _minio) = Bucket::in_minio();
    let file = file_of(&bucket.scratch, &[("ann", 1)]);
    for command in [&["report"][..], &["import", &file], &["serve", "--role=api", "--api=127.0.0.1:0"]] {
        assert_refused(bucket.command(command).env("AWS_SECRET_ACCESS_KEY", "wrong"), "credentials were refused");
        assert_refused(bucket.command(command).env("AWS_ACCESS_KEY_ID", "wrong"), "credentials were refused");
        assert_refused(bucket.command(command).env("CALLGAUGE_DATA", "s3://absent"), "bucket does not exist");
    }
    for _new_then_filled in 0..2 {
        assert_refused(bucket.command(&["import", &file]).env_remove("CALLGAUGE_HASH_KEY"), "needs CALLGAUGE_HASH_KEY");
        bucket.run(&["import", &file]);
    }
    assert_refused(bucket.command(&["import", &file]).env("CALLGAUGE_HASH_KEY", "another"), "rotate-key");
    assert!(bucket.command(&["report"]).env_remove("CALLGAUGE_HASH_KEY").output().unwrap().status.success());
}

#[test]
#[ignore = "needs minio"]
fn runs_are_labelled_and_forgotten_in_a_bucket() {
    let (bucket, _minio) = Bucket::in_minio();
    let file = file_of(&bucket.scratch, &[("ann", 1), ("bob", 2)]);
    bucket.run(&["import", &file]);
    bucket.run(&["label", &bucket.scratch.write("labels.jsonl", r#"{"run_id": "run-2", "success": true}"#)]);
    bucket.run(&["forget", "--user", "ann"]);
    bucket.run(&["import", &file]);
    bucket.run(&["compact", "--repair"]);
    assert_eq!(
        bucket.run(&["sql", "--format", "csv", "SELECT run_id, success FROM runs"]),
        "run_id,success\nrun-2,true\n"
    );
}

#[test]
#[ignore = "needs minio"]
fn teams_lie_under_their_own_prefixes() {
    let (bucket, _minio) = Bucket::in_minio();
    let (file, settings) =
        (file_of(&bucket.scratch, &[("ann", 1)]), bucket.scratch.write("teams.toml", "teams = {a = {}, b = {}}"));
    for team in ["a", "b"] {
        bucket.run(&["import", &file, "--config", &settings, "--team", team]);
    }
    let by_team = ["sql", "--format=csv", "SELECT team FROM runs JOIN calls USING (team, run_key) ORDER BY 1"];
    assert_eq!(bucket.run(&[&by_team[..], &["--config", &settings]].concat()), "team\na\nb\n");
    let unconfigured = bucket.command(&by_team).output().unwrap();
    assert!(String::from_utf8_lossy(&unconfigured.stderr).contains("s3://traces/agents/teams/a holds a team"));
}

#[test]
#[ignore = "needs minio"]
fn senders_are_told_to_retry_while_the_bucket_is_down() {
    let (bucket, minio) = Bucket::in_minio();
    let server = Server::spawn(&mut bucket.command(&["serve"]));
    let send = |number| {
        let lines = std::fs::read_to_string(file_of(&bucket.scratch, &[("ann", number)])).unwrap();
        server.post_as("application/json", "/v1/traces", lines.lines().next().unwrap().to_owned()).reply().status
    };
    assert_eq!(send(1), 200);
    assert!(server.metric("bucket_requests_total{operation=\"write\"}") > 0);
    drop(minio);
    assert_eq!(send(2), 503);
    let _minio = bucket.start_minio();
    assert_eq!(send(2), 200);
    assert_eq!(bucket.run_ids(), ["run-1", "run-2"]);
}

#[test]
#[ignore = "needs minio"]
fn two_collectors_and_two_compactors_with_one_of_each_killed_equal_one_import() {
    const PARTS: usize = 8;
    let (bucket, _minio) = Bucket::in_minio();
    let (local, request) = (Scratch::new(), recorded());
    local.run(&["import", &local.write("all.pb", request.encode_to_vec())]);

    let collector = || Server::spawn(&mut bucket.command(&["serve", "--role", "collector"]));
    let compactor = || Killed(bucket.command(&["compact"]).stdout(Stdio::null()).spawn().unwrap());
    let mut collectors = [collector(), collector()];
    for part in 0..PARTS {
        collectors[part % 2].export(&share(&request, part, PARTS));
        let (mut survivor, doomed) = (compactor(), compactor());
        if part == PARTS / 2 {
            collectors[0] = collector();
        }
        // A resend, through the other collector, while both compactors work.
        collectors[(part + 1) % 2].export(&share(&request, part, PARTS));
        drop(doomed);
        assert!(survivor.0.wait().unwrap().success());
    }
    let shared: Value = serde_json::from_str(&bucket.run(&["report", "--format", "json"])).unwrap();
    assert_eq!(shared, local.json(&["report"]));
}

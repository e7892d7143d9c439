//! The gates as JUnit XML, which CI systems show as tests.

use maud::{PreEscaped, html};

use super::gate::{Checked, Status};
use crate::text;

/// Maud escapes markup. XML also has characters that no escape can stand for.
fn legal(words: &str) -> String {
    text::plain(words).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl Checked {
    /// An undecided gate is an `error`, since a `skipped` test would read as a pass.
    pub fn junit(&self) -> String {
        let with = |status| self.gates.iter().filter(|gate| gate.status == status).count();
        let xml = html! {
            (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
            testsuites {
                testsuite name="callgauge check" tests=(self.gates.len()) failures=(with(Status::Failed))
                    errors=(with(Status::Undecided)) skipped=(with(Status::Skipped)) {
                    @for gate in &self.gates {
                        @let message = legal(&gate.message);
                        @let details = itertools::join(gate.details.iter().map(|line| legal(line)), "\n");
                        "\n"
                        testcase classname="callgauge" name=(legal(&gate.name)) {
                            @match gate.status {
                                Status::Failed => failure message=(message) { (details) },
                                Status::Undecided => error message=(message) { (details) },
                                Status::Skipped => skipped message=(message) {},
                                Status::Passed => system-out { (message) },
                            }
                        }
                    }
                    "\n"
                }
            }
            "\n"
        };
        xml.into_string()
    }
}

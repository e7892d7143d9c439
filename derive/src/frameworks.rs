//! What to switch on in each framework so that its telemetry shows more.

/// A framework, and its switches.
pub struct Framework {
    /// A dialect's name, or that of a framework that speaks a shared dialect.
    pub name: &'static str,
    /// How to record arguments, results and messages.
    pub content: &'static str,
    /// How to record the tools' schemas, where recording content is not enough.
    pub definitions: Option<&'static str>,
}

/// For any framework.
pub const SUPPLY_DEFINITIONS: &str = "Pass the tool list to `serve` or `import` with `--tools FILE`.";
pub const SUPPLY_VERDICTS: &str = "Say which runs succeeded: set `callgauge.run.success` on the root span, or fill in \
    `callgauge label --template --sample 50`.";

const OTHER: Framework = Framework {
    name: "custom",
    content: "Set `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result` on tool spans, or name the attributes that \
        hold them in a `[[mapping]]`.",
    definitions: Some(SUPPLY_DEFINITIONS),
};

const fn framework(name: &'static str, content: &'static str, definitions: Option<&'static str>) -> Framework {
    Framework { name, content, definitions }
}

const FRAMEWORKS: &[Framework] = &[
    framework(
        "transcript",
        "The transcript does not hold this. Import it again once the run has ended, or export it with its content.",
        Some("Import the transcript again with `--tools FILE`, which gives the tools' definitions."),
    ),
    framework(
        "proxy",
        "The proxy sees a result only once the agent sends it to the model. Route all of the agent's requests through it.",
        Some(
            "The proxy takes definitions from the requests' `tools`, or from `tools/list`, and saw none for these calls.",
        ),
    ),
    framework(
        "genai",
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and \
         OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental. In spans of your own, set \
         `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result`.",
        Some("Set `gen_ai.tool.definitions`, with each tool's `parameters`, on model spans, or pass `--tools FILE`."),
    ),
    framework(
        "genai-events",
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and export logs as well as traces.",
        Some(SUPPLY_DEFINITIONS),
    ),
    framework("agent-framework", "Set ENABLE_SENSITIVE_DATA=true.", None),
    framework(
        "openinference",
        "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and their _MESSAGES forms, and set \
         OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 so that long chats keep their attributes.",
        None,
    ),
    framework("openllmetry", "Set TRACELOOP_TRACE_CONTENT=true.", None),
    framework("vercel-ai", "Set `recordInputs` and `recordOutputs` to true in the call's telemetry settings.", None),
    framework(
        "langfuse",
        "Use `@observe(as_type=\"tool\")` with `capture_input` and `capture_output` left on, and no `mask`.",
        Some(SUPPLY_DEFINITIONS),
    ),
    framework("langsmith", "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS.", None),
    framework(
        "mlflow",
        "Trace tools with `@mlflow.trace(span_type=\"TOOL\")`, and turn on `autolog()` for the model's client.",
        None,
    ),
    framework(
        "google-adk",
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_AND_EVENT, and export logs as well as traces.",
        None,
    ),
    framework(
        "strands",
        "Keep span events in the export pipeline: Strands records arguments and results there.",
        Some("Add gen_ai_tool_definitions to OTEL_SEMCONV_STABILITY_OPT_IN."),
    ),
    framework(
        "semantic-kernel",
        "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and export the \
         `semantic_kernel` logger at level INFO.",
        None,
    ),
    framework("logfire", "Leave `trace_include_sensitive_data` on in the Agents SDK's `RunConfig`.", None),
    framework("pydantic-ai", "Use `InstrumentationSettings(include_content=True)`.", None),
    framework("mastra", "Leave `hideInput` and `hideOutput` off in `tracingOptions`.", Some(SUPPLY_DEFINITIONS)),
    framework(
        "mcp",
        "Set `gen_ai.tool.call.arguments` and `gen_ai.tool.call.result` on the server's `tools/call` spans, or export \
         the calling agent's traces too.",
        Some("Save the server's `tools/list` result, and pass it to `serve` or `import` with `--tools FILE`."),
    ),
    framework("haystack", "Set HAYSTACK_CONTENT_TRACING_ENABLED=true.", None),
    framework("spring-ai", "Set `spring.ai.tools.observations.include-content` to true.", None),
    framework("openlit", "Leave `capture_message_content` on in `openlit.init()`.", None),
    framework("opencode", "Set `experimental.openTelemetry` to true in opencode.json.", None),
    framework("dotnet", "Set `EnableSensitiveData` to true in `UseOpenTelemetry`.", None),
    framework("copilot", "Set COPILOT_OTEL_CAPTURE_CONTENT=true.", None),
    framework("claude-code", "Set OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOGS_EXPORTER=otlp.", Some(SUPPLY_DEFINITIONS)),
    framework(
        "codex",
        "Export logs, with `exporter` under `[otel]` in config.toml: traces alone hold only sizes.",
        Some(SUPPLY_DEFINITIONS),
    ),
    framework("gemini-cli", "Set `telemetry.logPrompts` to true in settings.json.", Some(SUPPLY_DEFINITIONS)),
];

impl Framework {
    /// How to record results.
    pub fn results(&self) -> &'static str {
        match self.name {
            "claude-code" => {
                "Results are only in this agent's spans. Set CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1, \
                 OTEL_TRACES_EXPORTER=otlp and OTEL_LOG_TOOL_CONTENT=1."
            }
            _ => self.content,
        }
    }

    /// Whether a body that a switch hides is replaced by a marker, so that no marker means no such switch.
    pub fn marks_what_it_hides(&self) -> bool {
        self.name == "openinference"
    }

    /// The instrumentation scope decides where it names a framework, since many share one dialect.
    pub fn of(dialect: &str, scope: Option<&str>) -> &'static Self {
        let by_scope = match scope.unwrap_or_default() {
            "callgauge.transcript" => "transcript",
            "callgauge.proxy" => "proxy",
            scope if scope.starts_with("agent_framework") => "agent-framework",
            scope if scope.starts_with("pydantic") => "pydantic-ai",
            scope if scope.starts_with("gcp.vertex.agent") => "google-adk",
            scope if scope.starts_with("strands") => "strands",
            scope if scope.starts_with("semantic_kernel") => "semantic-kernel",
            scope if scope.contains("Microsoft.Extensions.AI") || scope.contains("Microsoft.Agents.AI") => "dotnet",
            _ if dialect == "dspy" => "openinference",
            _ => dialect,
        };
        FRAMEWORKS.iter().find(|framework| framework.name == by_scope).unwrap_or(&OTHER)
    }
}

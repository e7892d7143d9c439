//! Whether plain text reports a failure. Position and grammar decide: a failure says so first, and of the call itself.
//! The same words further down, in quotes or in a log are content.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use callgauge_model::Completeness;

use super::Finding;
use super::text::{Pattern, head, is_named_for, plainly_typed, tail};
use crate::value::Value;

/// How much of the start is read.
const OPENING_BYTES: usize = 400;
/// How much of the end is searched for an exit code.
const CLOSING_BYTES: usize = 200;
/// A plain statement counts only in a text this short: longer ones are documents.
const BRIEF_BYTES: usize = 700;
const BRIEF_LINES: usize = 6;

/// Every English form below holds one of these.
static NEGATIVE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let stems = "error,err!,err_,exception,fail,fatal,panic,traceback,not,no ,n't,unable,unknown,unsupp,unrecog,unexpect,\
        unauth,unavail,unreach,unproc,invalid,illegal,malformed,incorrect,insufficient,wrong,bad ,denied,forbid,refus,reject,\
        blocked,violat,missing,requir,must,should,exceed,limit,too ,timed out,timeout,already,expired,out of,outside,only ,\
        exit,return code,returncode,false,please,expected,usage:,abort,partial,stale,cancel,needed,duplicate,by zero,problem,\
        fehl,erreur,erro,impossible,nicht,introuvable,falha,mislukt,fout,status,\
        err(,:fault,locked,hang up,broken,reset,exhaust,[4,[5,(4,(5";
    AhoCorasick::builder().ascii_case_insensitive(true).build(stems.split(',')).expect("the stems are few")
});

/// Marks, colours and markup before the first word.
static DECORATION: Pattern =
    Pattern::any(&[r"\A(?:[\s#*>=_`!-]|\x1b\[[\d;]*m|\xe2[\x98-\x9e].|\xef\xb8\x8f|\xf0\x9f..)+"]);

/// A heading that says only that the answer follows.
static HEADING: Pattern = Pattern::any(&[
    r"\A(?:(?:tool|command|execution|script|query|api|code) )?(?:results?|output|response|observation|stderr)[ *=-]*(?::|$)",
]);

/// A label that stands for failure, whatever follows and however long.
static LABEL: Pattern = Pattern::any(&[
    // "Error: ", "Database error (1062): ", "MCP error -32602: "
    r"\A(?:[\w.-]+ ){0,3}(?:error|exception|failure)(?: code)?(?: ?[(\[][^)\]\n]*[)\]]| #?-?\d\w*)*(?:\*+|\x1b\[[\d;]*m)?(?: ?[:!]| - |\.?\s*$)",
    r"\A(?:error|exception|failure) (?:code|in|on|at|from|with|for)\b[^\n]*:",
    r"\A(?:\w+ ){0,2}(?:error|exception|failure) (?:\w+ing|while|when|occur+ed|encountered|raised|returned|response)\b[^\n]*(?::| - )",
    r"\A(?:fatal|panic|failed|err|denied|refused|blocked|rejected|forbidden|unauthorized|timeout|not found)\**(?::|!)\s*[^\d\s]",
    // "ValueError: ", "(psycopg2.errors.UndefinedTable) ", "AI_NoSuchToolError"
    r"\A[(\[]?[\w.]*(?-i:[a-zA-Z]Error|Exception|\.(?:errors|exceptions)\.\w+)(?:[:()\]]| \[|\s*\z)",
    r"\A(?:traceback \(most recent call last\)|exception in thread |npm (?:err!|error) |thread '[^\n]*panicked)",
    r"\A(?:<\?xml[^>]*>\s*)?<(?:tool_(?:use|call)_)?error>",
    r"\A\d+ validation errors? for ",
    r#"\A"?(?:success|ok)"?\s*[:=]\s*false\b|\Astatus: error\b"#,
    r"\A(?-i:E(?:NOENT|ACCES|PERM|EXIST|ISDIR|NOT[A-Z]+|CONN[A-Z]+|TIMEDOUT|INVAL|BUSY|NOSPC|ROFS|PIPE)|SQLSTATE|ORA-\d+)\b",
    r"\A\[(?:errno|winerror) -?\d+\]|\A\d+ \([0-9a-z]{5}\): |\A(?:\w+ )?(?:error|timeout) =+$",
    // Redis, MongoDB, SOAP, and the result types of Rust, Elixir and Python.
    r"\A(?-i:(?:ERR|WRONGTYPE|NOAUTH|NOPERM) \w*[a-z]|E11000 )|\A(?:<[^>]*>\s*){1,4}<[\w-]+:fault>",
    r#"\A(?-i:Err\(|\{:error,|\(False, ['"])"#,
]);

/// A sentence that opens with the failure.
static ANNOUNCEMENT: Pattern = Pattern::any(&[
    r"\A(?:(?:sorry|oops|unfortunately)\W+)?(?:(?:i|we)(?:'m| am| was| were| are)? )?(?:failed|unable|not able) to \w",
    r"\A(?:(?:sorry|oops|unfortunately)\W+)?(?:(?:i|we) )?(?:could ?n[o']t|can ?not|can't) \w",
    r"\A(?:(?:sorry|oops)\W+)?(?:an? |there (?:was|has been) an? |(?:i |we )?(?:encountered|got) an? )(?:\w+ ){0,2}(?:error|exception|problem)(?:[:.]| (?:has )?occurred| was | while| during| when| in | with | \w+ing\b)",
    r"\A(?:(?:sorry|oops)\W+)?something went wrong",
    // "Upload of x failed: ", "Search failed", but not "3 failed"
    r"\A(?:[^\s:]+ ){0,7}[^\s:]*[^\s:\d,] (?:has |have )?(?:failed|errored)(?:\**\s*$|[:.!]| ?[(-]| (?:with|because|due|as|for|after|at|on|to|while|during|in|validation)\b)",
    r"\A(?:[^\s:]+ ){1,5}(?:raised|threw|returned|encountered) (?:an? |the following )?(?:\w+ )?(?:error|exception)\b",
    r"\A(?:\w+ ){0,2}(?:access|permission|request|connection|operation) (?:denied|refused|rejected|blocked)\b",
    r"\A(?:security|policy|constraint) violation\b|\A\[(?:tool[ _])?error\]",
    r"\A(?:invalid|missing|unknown|unsupported|unrecogni[sz]ed|unexpected|illegal|malformed|insufficient) [^\n:.]*:",
    // HTTP
    r"\A(?:http(?:/[\d.]+)?|(?:http |response )?status(?: ?code)?)[ :=]+[45]\d\d\b",
    r"\A[45]\d\d(?::| -)? (?:bad |unauth|payment req|forbidden|not |method not|conflict|gone|unproc|too many|internal|service un|gateway|request t|client error|server error|slow down|rate limit)",
    r"\A<response \[[45]\d\d\b|\A(?:\w+ )?response \([45]\d\d\)|\A(?:client|server) error '[45]\d\d |\Ahttps?connectionpool\(",
    r"\A(?:<[^>]*>\s*){1,6}[45]\d\d (?:bad|unauthorized|forbidden|not found|too many|internal|service|gateway)",
    // Shells and compilers: "ls: cannot access", "bash: x: command not found", "page.goto: Timeout"
    r"\A(?-i:[a-z/][\w./-]*): (?:(?:line )?\d+: )?(?:[^\n:]+: )?(?:(?-i:cannot |can't |unable to |failed to |invalid |unrecognized |missing |fatal|error)|command not found|not found$|no such file|permission denied|syntax error|(?:is|not) a directory|timeout \d|net::err_|\(\d+\) )",
]);

/// A sentence that finds fault with the request. It counts only as the start of a brief text.
static STATEMENT: Pattern = Pattern::any(&[
    r"\A(?:invalid|missing|unknown|unsupported|unrecogni[sz]ed|unexpected|illegal|malformed|insufficient|incorrect|wrong) \S|\Aduplicate (?:entry|key|value|name|id)\b",
    r"\A(?:unauthori[sz]ed|unauthenticated|forbidden|timeout(?:\W*$| after| while| waiting| exceeded)|timed out|bad (?:request|gateway|credentials)|too many|division by zero)\b",
    r"\A(?:error|exception) (?:\w+ing|while|when|during|in|on|at|from|with|occurred)\b|\A(?:failed|failure|denied|aborted)\W*\z",
    r"\Anot (?:found|enough|allowed|permitted|authori[sz]ed|authenticated|logged in|connected|implemented|supported|a valid)\b",
    r"\Aplease (?:provide|specify|supply|log ?in|authenticate|set)\b|\Aexpected [^\n]*\b(?:got|received|found)\b",
    r"\A(?:either|at least one|exactly one|one of) [^\n]* (?:needed|required|given|provided|specified|set)\b",
    r"\A(?:you )?must (?:provide|specify|be|first)\b|\Aonly [^\n.]* (?:are|is|can be) \w+ed\b",
    r"\Ayou (?:do ?n[o']t have (?:\w+ )?(?:permission|access)|are not (?:allowed|authori|permitted|logged)|have (?:exceeded|reached))",
    // Python's complaint about a call, without its `TypeError`.
    r"\A[\w.<>]+\(\) (?:missing \d+ required|got an unexpected keyword)",
    // One thing that was asked for is missing. "No results found" and "no orders match" are answers.
    r"\Ano (?:such|permission|access to|module named)\b|\Ano (?:\w+ )?\w*[^s\W] (?:(?:was )?found |exists )?(?:with (?:the |that |this )?(?:id|name|key)|named|called)\b",
    r"\Ano (?:active|open|current|valid) \w*[^s\W](?:\.|$| found| to| set)|\Ano (?:\w+ ){1,3}(?:provided|specified|given|supplied|loaded)\b",
]);

/// What runtimes, drivers and proxies say, when a tool returns an exception's message without its type.
static SYSTEM: Pattern = Pattern::any(&[
    r"\A(?:connection (?:refused|reset|aborted)|socket hang up|broken pipe|i/o timeout|upstream connect error|certificate signed by unknown)",
    r"\A(?:database (?:table )?is locked|no rows in result set|(?:\w+ )?(?:quota|resources?|pool) (?:\w+ )?exhausted)",
    r"\A'\w+' object (?:has no attribute|is not (?:subscriptable|callable|iterable))",
]);

/// Go and C put the operation first and the cause last: `open /etc/x: no such file or directory`.
static OPERATION: Pattern =
    Pattern::any(&[r#"\A(?:(?-i:[a-z][a-z\d]*)(?: [^\n]*)?|(?:get|post|put|patch|delete|head) "[^\n]*): ([^\n]*)\z"#]);

static APOLOGY: Pattern = Pattern::any(&[r"\A(?:(?:i'm |we're )?sorry|oops|unfortunately)\W+(?:but )?"]);

/// What a brief text says of its subject, when that is a failure.
static PREDICATE: Pattern = Pattern::any(&[
    r"\b(?:not (?:be )?found|do(?:es)? ?n[o']t exist|already exists|no longer exists|no such \w+)\b",
    r"\b(?:is|are) (?:required|missing|invalid|malformed|unsupported|forbidden|outside|out of (?:range|bounds)|too (?:long|large|big|short))\b",
    r"\b(?:is|are)(?: not|n't) (?:an? )?(?:valid|allowed|permitted|supported|authori[sz]ed|configured|defined|recogni[sz]ed|initiali[sz]ed|installed|accessible|of type|one of|directory|git repo)",
    r"\bnot (?:allowed|permitted|supported|authori[sz]ed|configured|initiali[sz]ed|implemented|provided)\b|\bis a required\b",
    r"\b(?:was|were|am)(?: not|n't) able to\b|\bcan only (?:be \w+ed|have)\b|\bcan ?not \w+ [^\n]*\byour own\b|\b(?:key|credentials|token|variable) (?:is |are )?not set\b",
    r"\b(?:can ?not|can't|could ?n[o']t) be (?:\w+ed|empty|null|none|read|sent|made|written|negative)\b",
    r"\bmust (?:be|have|contain|match|start|not|include|provide|specify)\b",
    r"\b(?:timed out|(?:api|request|connection) timeout$|did not (?:complete|respond) within|exceeds (?:the )?(?:\w+ )?(?:max|limit|allowed|balance|total)|(?:limit|quota|deadline|timeout) (?:was |has been )?(?:exceeded|reached)|rate[ -]limited|out of range|syntax error|violates)",
    r"\b(?:authentication|authorization|login|api key) required\b|\b(?:token|session|key|credentials) (?:has |have |is )?expired\b",
    r"\b(?:service|server|api|backend|upstream|temporarily) (?:is )?(?:currently )?(?:unavailable|unreachable)\b",
    r"\b(?:call|request|action|command|execution|tool use) (?:was |has been |is )?(?:denied|rejected|blocked|refused)\b",
    r"\buser (?:has )?(?:denied|rejected|declined|refused|cancell?ed|doesn't want)\b|\bcancell?ed by (?:the )?user\b|\bunavailable tool\b|\Athe tool call [^\n]* not\b|\b(?:input|arguments?) d\w+ not match\b|\b(?:access|permission) (?:is |was )?denied\b",
]);

/// The same in other languages, near the start of a brief text.
static FOREIGN: Pattern = Pattern::any(&[
    r"\A(?:fehler|erreur|errore|erro|fout|échec|Échec|falha|fallo|ошибка|Ошибка|błąd|Błąd|hata|lỗi|Lỗi)(?: ?:| (?:beim?|lors|de|al|ao|durante|при) )",
    r"\A(?:impossible d|impossibile |no se (?:pudo|puede|encontr)|não foi possível|Не удалось|ungültige|无法|無法|缺少|未能|无效)",
    r"\A[^\n:,.]*\b(?:fehlgeschlagen|nicht gefunden|introuvable|a échoué|no encontrad[oa]|não encontrad[oa]|non trovat[oa]|mislukt)\b",
    r"\A[^\n:,]*(?:错误|錯誤|异常|出错|エラー|오류)(?: ?:|：|が発生|\s*\z)",
    r"\A[^\n:,]*(?:失败|失敗|不存在|不能为空|超时|不支持|没有权限|无权限|見つかりません|できませんでした|실패|찾을 수 없|не найден)",
]);

/// Openings that look like the above, and report no failure.
static HARMLESS: Pattern = Pattern::any(&[
    r"\A(?:no|0|zero|without) (?:\w+ )?(?:error|exception|failure)",
    r"\A[^\n:]*errors?: *false\b",
    r"\A[^\n:]*: *(?:none|null|nil|0|n/a|-?\d*\.\d+%?|\d+%)\s*$",
    r"\A(?:last|latest|previous|recent|top|most|common|standard|mean|total|found|fix(?:ed|es)?|how|why|what|when|if)\b",
    r"\A(?:note|tip|warning|title|subject|todo)\W*:",
    r"\A(?:success(?:ful|[!.]|$|: *true)|done\b|ok\b|created|updated|added|deleted|removed|saved|wrote|sent|logged|recorded)",
    r"\A(?:\w+ )?(?:error|exception) (?:handling|logging|reporting|tracking|monitoring)(?:\s*$|:| (?:in|is|and|with|for|best|guide)\b)",
    r"\A(?:missing|duplicate|invalid|unknown) \w+s(?: \w+)*: *\d+\s*$",
    // Sentences about the world, and not about the call.
    r"\Ano \w+ (?:is|are) required\b|\Ayour \w+ failed on\b",
    r"\A(?:missing values|(?-i:(?:Unknown|Missing|Invalid|Wrong) [A-Z][a-z]+) (?:is|was) (?:an?|the))\b",
    r"\A(?:[^\n:]*\b(?:successfully|passed)\b|[^\n:]*(?:成功))",
    r"\A(?:\d{4}[-/]\d\d|\d\d:\d\d|\d+[.)] |[/]{2}|def |class |import |raise |throw )",
]);

static LOG_LINE: Pattern =
    Pattern::any(&[r"^\[?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?-i:INFO|DEBUG|TRACE|LOG|WARN(?:ING)?\])\b)"]);

/// A line of its own that gives a program's exit code.
static EXIT: Pattern = Pattern::any(&[
    r"^[^\w\n]*(?:(?:the )?(?:command|process|script|program|execution) (?:\w+ ){0,2})?(?:exit(?:ed)?(?: with)?(?: exit)?|return)[ _]?(?:code|status)[^\w\n-]*(-?\d+)[^\w\n]*$",
]);

/// What follows a statement in a long text that is no document: a stack frame, an error, or how a program ended.
static EVIDENCE: Pattern = Pattern::any(&[r"\n +at [^\n]*:\d+|\n\w*error: |\bexited with code [1-9]"]);

/// An error that a fetcher puts in place of the page.
static IN_PLACE: Pattern = Pattern::any(&[r"\A[^\n]*:\n<error>[^\n]*</error>\s*\z"]);

static PARTIAL: Pattern = Pattern::any(&[
    r"\A\W*(?:(?:warning|note)\W+)?(?:(?:showing|returning) )?(partial|stale) (?:results?|data|success)\b",
]);

/// Quoted names, addresses and paths: their words and punctuation are not the sentence's.
pub static NAMES: Pattern =
    Pattern::any(&[r#"\B'[^'\n]*'\B|"[^"\n]*"|`[^`\n]*`"#, r"\b\w+://\S*[\w/]", r"\B/[^\s:,]*\w"]);

pub fn read<'a>(tool: Option<&str>, text: &'a str) -> Finding<'a> {
    let trimmed = text.trim();
    let opening = head(trimmed, OPENING_BYTES);
    if trimmed.is_empty() {
        Finding::Success(Completeness::Empty)
    } else if announces_failure(tool, trimmed) || exits_badly(trimmed) {
        Finding::Failed(Value::Text(trimmed))
    } else if sounds_negative(head(opening, 40))
        && let Some([word, _]) = PARTIAL.groups(opening).next()
    {
        Finding::Success(if word.eq_ignore_ascii_case("stale") { Completeness::Stale } else { Completeness::Partial })
    } else {
        Finding::WHOLE
    }
}

/// The cheap test that keeps ordinary results away from the patterns.
pub fn sounds_negative(text: &str) -> bool {
    !head(text, 80).is_ascii()
        || NEGATIVE.is_match(text)
        || matches!(
            text.as_bytes(),
            [b'4' | b'5', b'0'..=b'9', b'0'..=b'9', b' ' | b':', ..]
                | [b'E' | b'O' | b'S', b'A'..=b'Z', b'A'..=b'Z', ..]
        )
}

pub fn announces_failure(tool: Option<&str>, text: &str) -> bool {
    let text = text.trim();
    let opening = &*plainly_typed(head(text, OPENING_BYTES));
    if !sounds_negative(opening) {
        return false;
    }
    if opening.starts_with(['❌', '⛔', '🚫']) && !opening.contains('✅') {
        return true;
    }
    let undecorated = |text| DECORATION.strip(text).unwrap_or(text);
    let opening = undecorated(opening);
    if let Some(answer) = HEADING.strip(opening).map(undecorated) {
        return LABEL.is_in(answer) && !HARMLESS.is_in(answer) && !is_named_for(tool, &["console", "logs"]);
    }
    if opening.starts_with('✅') || HARMLESS.is_in(opening) {
        return false;
    }
    if LABEL.is_in(opening) || ANNOUNCEMENT.is_in(opening) {
        return LOG_LINE.matches(opening).nth(1).is_none();
    }
    let is_brief = text.len() <= BRIEF_BYTES && text.lines().nth(BRIEF_LINES).is_none();
    let opening = APOLOGY.strip(opening).unwrap_or(opening);
    let names_a_cause = |clause| SYSTEM.is_in(clause) || finds_fault(clause);
    (is_brief || EVIDENCE.is_in(opening))
        && (STATEMENT.is_in(opening)
            || FOREIGN.is_in(opening)
            || IN_PLACE.is_in(text)
            || names_a_cause(opening)
            || OPERATION.groups(opening).any(|[cause, _]| names_a_cause(cause))
            || misses_one_thing(tool, opening))
}

/// Whether the main clause of the first sentence has a short subject and a [`PREDICATE`].
fn finds_fault(opening: &str) -> bool {
    static CLAUSE_END: Pattern = Pattern::any(&[r"[:;,|(\t?{=]|\. | (?:but|if|when|that|which|because|so) "]);
    /// "Returns must be made within 30 days" is an answer.
    static POLICY: Pattern =
        Pattern::any(&[r"\A(?-i:[A-Z][a-z]*[^su\W]s) (?:must be (?:\w+ed|made|at least)|are not allowed)\b"]);
    static ABOUT_INPUT: Pattern =
        Pattern::any(&[r"\A(?:arguments|parameters|inputs|values|fields|paths|credentials)\b"]);
    const LONGEST_CLAUSE: usize = 16;

    let line = CLAUSE_END.replace(&NAMES.replace(opening.lines().next().unwrap_or_default(), "x"), "\n");
    let clause = line.lines().next().unwrap_or_default();
    let states_a_policy = POLICY.is_in(clause) && !ABOUT_INPUT.is_in(clause);
    clause.split(' ').count() <= LONGEST_CLAUSE && PREDICATE.is_in(clause) && !states_a_policy
}

/// "No order found" from a look-up is a failure. "No orders found", or anything that a search says, is an answer.
fn misses_one_thing(tool: Option<&str>, opening: &str) -> bool {
    static MISSING: Pattern = Pattern::any(&[r"\Ano (?:\w+ ){0,2}?(\w+) (?:was )?(?:found|exists) (?:for|with|at)\b"]);
    const UNCOUNTED: [&str; 9] =
        ["result", "match", "data", "content", "information", "text", "history", "output", "news"];

    MISSING
        .groups(opening)
        .any(|[noun, _]| !noun.ends_with('s') && !UNCOUNTED.iter().any(|word| noun.eq_ignore_ascii_case(word)))
        && !is_named_for(tool, &["search", "find", "list", "query", "grep", "check"])
}

fn exits_badly(text: &str) -> bool {
    exit_code(text).is_some_and(|code| code != "0")
}

/// The exit code that a command's output starts or ends with.
pub fn exit_code(text: &str) -> Option<&str> {
    let ends = [tail(text, CLOSING_BYTES), head(text, CLOSING_BYTES)];
    let mentions_one = |end: &&str| ["xit", "XIT", "eturn"].iter().any(|stem| end.contains(stem));
    ends.into_iter().filter(mentions_one).find_map(|end| EXIT.groups(end).last()).map(|[code, _]| code)
}

//! The cause that a failure's words name. The kinds are tried in order, from the least ambiguous to the most.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use callgauge_model::ErrorClass::{self, *};
use quick_cache::sync::Cache;

use super::opening::NAMES;
use super::text::Pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause {
    pub class: ErrorClass,
    pub rule: &'static str,
    /// False for a sign that often stands for something else, such as status 400 or the word "cannot".
    pub firm: bool,
}

impl Cause {
    pub const fn firm(class: ErrorClass, rule: &'static str) -> Self {
        Self { class, rule, firm: true }
    }

    pub const fn loose(class: ErrorClass, rule: &'static str) -> Self {
        Self { class, rule, firm: false }
    }

    /// Whether this type or code gives way to what the message says.
    pub fn yields_to(self, worded: Self) -> bool {
        match (self.class, worded.class) {
            (typed, worded) if typed == worded => false,
            // No protocol has a code of its own for these.
            (_, UnknownTool) => true,
            _ if worded == OWN_FAULT => true,
            (PermissionDenied, RateLimited | PolicyViolation) => true,
            (_, Internal | Other) => false,
            (Internal | Other, _) => worded.firm || !self.firm,
            _ => worded.firm && !self.firm,
        }
    }
}

/// The tool tripped over its own output or set-up, in words that would otherwise blame the caller.
const OWN_FAULT: Cause = Cause::firm(Internal, "own_fault");

static KINDS: [(Cause, Pattern); 20] = [
    (
        Cause::firm(UnknownTool, "unknown_tool"),
        Pattern::any(&[
            r"\b(?:unknown|unrecogni[sz]ed|unavailable|unregistered|unsupported|nonexistent|no such) tool(?: name| error| available|\W*$|:| x\b| \w+[_,.])",
            r"\b(?:tool|requested function)(?: named| with name| name)?:?(?: [^\s:]+)? (?:is |was )?(?:not (?:found|registered|available|recogni[sz]ed|defined)|does ?n[o']t exist)",
            r"\bnot (?:a valid|a known|an available|a registered) tool\b|\bno tool (?:with|named|called|found)\b|\binvalid tool(?: name|:)",
            r"\b(?:could not|cannot|unable to) find (?:a |the )?tool\b|\bunknown function:|\bunsupported (?:custom tool )?call:|\bmethod not found\W*-32601|\Amethod not found",
            r"\btool call [^\n]*(?:isn't|is not) part of\b|\bfunction that (?:wasn't|was not|is not) defined|\baction x do(?:es)?n't exist|未知工具|工具不存在",
        ]),
    ),
    (
        OWN_FAULT,
        Pattern::any(&[
            r"\boutput validation (?:error|failed)|\b(?:invalid|has an output schema but)[^\n.]* structured content|\bstructured content does not match",
            r"\bexpecting value: line 1 column 1 \(char 0\)|\bunexpected token <|\bno module named\b|\bcannot find module\b",
            r"\bexecutable does ?n[o']t exist|\bfailed to launch\b|\(sqlite3\.operationalerror\) no such table",
        ]),
    ),
    (
        Cause::firm(InvalidArguments, "validator"),
        Pattern::any(&[
            r"\bvalidation errors? for\b|\b(?:input|type|argument|parameter|schema|body|path|query) (?:validation|failed validation)\b",
            r"\binvalid (?:tool )?(?:input|arguments?|args|param(?:eter)?s?) (?:for|to|error)\b|\binvalid tool (?:input|arg|param)",
            r"\bfield required\b|\binput should\b|\brequired (?:positional |keyword-only )?(?:property|argument|parameter|field)",
            r"\bunexpected keyword argument|\bpositional arguments? but\b|\bis not of type\b|\badditional ?properties\b",
            r"\b(?:argument|json|input) pars(?:e|ing)\b|\b(?:invalid|malformed|not valid) json\b|\bjson (?:could not be parsed|decode)",
            r"\bsyntax error\b|\berror in your sql syntax|\binvalid (?:input )?syntax\b|\bparse(?:r)? error\b|\bcannot query field\b",
        ]),
    ),
    (
        Cause::firm(Internal, "crash"),
        Pattern::any(&[
            r"\bhas no attribute\b|\bobject (?:is not (?:subscriptable|callable|iterable))|\bnot supported between instances|\bunsupported operand",
            r"\bcannot (?:read|set|destructure) propert|\bis not (?:a function|iterable)\b|\b(?:list|string|tuple) index out of range",
            r"\b(?:null|nil) pointer\b|\bsegmentation fault|\bout of memory\b|\bpanicked\b|\Apanic: |\b(?:name|variable) x is not defined|\binfinite recursion|\bstack (?:overflow|depth)|\bno space left",
        ]),
    ),
    (
        Cause::firm(RateLimited, "rate_limit"),
        Pattern::any(&[
            r"\brate[ -]?limit|\btoo many (?:\w+ )?(?:requests|calls|attempts)|\bthrottl|\bslow down\b|\btoo (?:quickly|fast|frequent)",
            r"\bquota\b|\bresource (?:has been )?exhausted|\bover query limit|\b(?:request|usage|api|call)s? limit\b|\b(?:requests|calls) per (?:sec|min|hour|day)",
            r"频繁|频率|限流|配额",
        ]),
    ),
    (
        Cause::firm(PolicyViolation, "refusal"),
        Pattern::any(&[
            r"\b(?:denied|rejected|declined|blocked|refused|cancell?ed|prohibited|disallowed|stopped|not allowed) by (?:the |a |an |your )?(?:\w+ ){0,2}(?:user|human|operator|reviewer|approver|admin\w*|polic\w+|hook|guard\w*|filter|rule)",
            r"\b(?:user|human|operator|reviewer|approver) (?:has )?(?:denied|rejected|declined|refused|cancell?ed|did not approve|does ?n[o']t want)",
            r"\bguard ?rail|\btripwire\b|\b(?:policy|security) (?:violation|denied|blocked)|\b(?:content|safety|usage) (?:policy|filter)",
            r"\b(?:execution|approval|tool call|tool use) (?:was |is )?(?:denied|rejected|blocked|not approved)|\bfor (?:security|safety) reasons",
            r"\bcommand (?:x |\S+ )?(?:is )?(?:not allowed|blocked)|\brobots\.txt[^\n]*\b(?:not allowed|disallow)|\b(?:violates|against) (?:\w+ ){0,2}policy",
        ]),
    ),
    (
        Cause::firm(Timeout, "timeout"),
        Pattern::any(&[
            r"\btimed[ -]?out\b|\bdeadline (?:was )?exceeded|\btook too long|\btime limit\b|\b(?:did not|didn't) (?:respond|finish|complete|answer) (?:with)?in\b",
            r"\btime ?out\b(?:\W*$|[:.,)]| (?:of |after|\d|error|exce|expired|occurred|while|waiting|reached|to |on |for |when|\w+ing\b))",
            r"超时|タイムアウト|시간 초과|zeitüberschreitung|délai d|tiempo de espera|тайм-?аут",
        ]),
    ),
    (
        Cause::firm(PermissionDenied, "access"),
        Pattern::any(&[
            r"\b(?:permission|access|request) (?:\w+ )?denied|\bforbidden\b|\bunauthori[sz]ed|\bunauthenticated|\bnot (?:authori[sz]ed|authenticated|authed|logged in|accessible by)",
            r"\b(?:insufficient|missing|no|lacks?|not have|n't have|requires?|without) (?:\w+ ){0,2}(?:permissions?|privileges?|scopes?|access|rights)\b",
            r"\b(?:invalid|bad|missing|expired|incorrect|wrong|no|revoked) (?:\w+ )?(?:api[ _]?key|credentials?|auth\w*|password|(?:access|bearer|api|refresh) token)\b|\binvalid token\W*$",
            r"\b(?:api[ _]?key|credentials?|token|session)(?: \w+){0,3} (?:expired|revoked)|(?:api[ _]?key|credentials?|(?:api|access|auth)[ _]token)(?: \w+){0,3} (?:invalid|missing|required|not (?:set|valid|found|configured|provided))",
            r"\b(?:auth|authentication|authorization|login|permission) (?:is )?(?:failed|failure|required|error|exception)|\brequires authentication|\bplease (?:log ?in|sign in|authenticate)",
            r"\boperation not permitted|(?:^|[^-\w])read-?only\b|\bprovide (?:\w+ ){0,4}(?:api key|credentials)|\boutside (?:of )?(?:the )?(?:\w+ )?(?:allowed|permitted|sandbox|workspace|root)|\bmust be (?:the )?(?:owner|superuser|admin)|\brow-level security|\brestricted resource",
            r"权限|未授权|拒绝访问|権限|권한|verweigert|accès refusé|denegado|negado|доступ запрещ",
        ]),
    ),
    (
        Cause::firm(Unavailable, "outage"),
        Pattern::any(&[
            r"\bconnection (?:\w+ )?(?:refused|reset|closed|aborted|error|failed|failure|issue|lost|problem|terminated)|\bnetwork (?:is )?(?:error|failure|issue|down|changed)",
            r"\b(?:cannot|can't|could ?n[o']t|unable to|failed to|error) (?:reach|connect|establish|resolve host|(?:get|acquire|obtain) a connection)|\bunreachable\b|\bnot (?:reachable|responding|connected)",
            r"\b(?:service|server|api|backend|upstream|database|host|provider|gateway|endpoint|system|temporarily)(?: \w+){0,2} (?:unavailable|down|offline|busy|not available|not running)\b",
            r"\A\W*unavailable\W*\z|\boverloaded\b|\b(?:under|for|in) maintenance|\boutage\b|\bbad gateway|\bfetch failed|\bsocket hang up|\bbroken pipe",
            r"\bname (?:or service not known|not resolved|resolution)|\bgetaddrinfo\b|\bno such host|\bmax retries exceeded with|\bnet::err_|\berr (?:connection|internet|empty response)|\bssl(?:error|: )|\bcertificate verify",
            r"\bdatabase is locked|\bdeadlock\b|\btoo many (?:connections|clients)|\b(?:browser|page|target) (?:has been |is )?(?:closed|crashed)|\bcontext was destroyed|\bcircuit (?:breaker|open)",
            r"连接失败|无法连接|网络错误|服务不可用|接続|nicht erreichbar|indisponible",
        ]),
    ),
    (
        Cause::firm(NotFound, "absence"),
        Pattern::any(&[
            r"\bnot (?:be )?found\b|\b(?:does|do|did) ?n[o']t exist|\bnot exists?\b|\bno longer exists|\bno such\b|\bnon-?existent\b|\bdid not (?:match any|resolve to)",
            r"\b(?:cannot|can't|could ?n[o']t|unable to|failed to|did ?n[o']t) (?:find|locate|resolve)\b|\bno (?:\S+ ){1,5}(?:found|exists?|named)\b|\bno (?:\w+ )?match(?:es|ing)\b",
            r"\bno (?:\w+ ){1,2}with (?:the |that |this )?(?:id|name|key|email)|\bundefined (?:table|column|function|object)\b|\bnot a git repo|\bbad (?:revision|object)\b",
            r"\bunknown (?:user|customer|order|account|id|table|column|database|revision|resource|file|record|project|repo\w*|symbol|ticker|city|location)\b",
            r"不存在|未找到|找不到|没有找到|見つかりません|存在しません|찾을 수 없|nicht gefunden|introuvable|no encontrad|no se encontr|não encontrad|non trovat|не найден",
        ]),
    ),
    // A framework's own limit says that it stopped trying, and not why the tries failed.
    (
        Cause::firm(Other, "gave_up"),
        Pattern::any(&[
            r"\bmax(?:imum|imal)?[ _](?:number of )?(?:retries|retry|attempts|turns|steps|iterations)\b|\bwould exceed the \w+_limit",
            r"\b(?:recursion|iteration|retry|turn|step) limit\b|\bretries (?:exceeded|exhausted)",
        ]),
    ),
    (
        Cause::firm(BusinessRule, "state_or_limit"),
        Pattern::any(&[
            r"\balready\b|\bfile exists\b|\bduplicate\b|\bconflicts?\b|\b(?:unique|foreign key|check|not[ -]null) (?:constraint|violation)|\bviolates\b|\bconstraint (?:failed|violation)|\bprecondition",
            r"\binsufficient\b|\bnot enough\b|\bout of stock|\bsold out|\bfully booked|\b(?:not |in)eligible|\bnon-?refundable|\bno longer\b|\bbusiness rule|\binvalid (?:\w+ )?(?:state|transition)\b",
            r"\bexceed(?:s|ed)?\b(?: the)?(?: \w+){0,2} (?:total|balance|limit|refundable|available|remaining|budget|capacity|stock|amount)|\blimit (?:exceeded|reached)",
            r"\b(?:is|are|was|been|has) (?:archived|locked|closed|suspended|frozen|expired|disabled|inactive|cancell?ed|shipped|in use|not empty|aborted)\b|\bdepends? on\b|\bnot mergeable",
            r"\bnothing to commit|\bno commits between|\bwould be overwritten|\bmodal state|\bno (?:active|open|current) |\b(?:is|are) (?:currently )?(?:not )?loaded\b|\bfirst(?:\W*$| before)|\bnot been \w+ yet",
            r"\bnot initiali[sz]ed\b|\b(?:is|branch is) protected\b|\bprotected branch|\binside a transaction|\bhas (?:been )?(?:modified|changed) since",
            r"已存在|余额不足|库存不足|既に|existiert bereits|existe déjà|ya existe",
        ]),
    ),
    (
        Cause::firm(InvalidArguments, "shape"),
        Pattern::any(&[
            r"\b(?:is|are) (?:required|mandatory)\b|\bmissing (?:\w+ ){0,2}(?:required|param\w*|arg\w*|field|propert\w+|key|value|input)|\b(?:mandatory|required) (?:\w+ )?(?:param|arg|field|input)",
            r"\b(?:must|should) (?:be|have) (?:an? |of type |valid |one of|in the format|in \S+ format|non-?empty|defined|provided|specified|positive|between|greater|less|at (?:least|most)|string|number|integer|boolean|array|object|[<>])",
            r"\b(?:must|cannot|can't|should) (?:not )?be (?:empty|null|blank|negative)|\bmust (?:match|provide|specify|start with|end with|contain|point to|be absolute|be relative)|\bplease (?:provide|specify|supply)",
            r"\bexpected [^\n]*\b(?:got|received|found)\b|\b(?:unknown|unexpected|unrecogni[sz]ed|extra) (?:\w+ )?(?:param|arg|field|key|propert|option|token|keyword|input|character|end of)",
            r"\bdoes not match (?:the )?(?:format|pattern)|\bis not one of\b|\bout of (?:range|bounds)|\b(?:minimum|maximum) of\b|\btoo (?:long|short|big|small|large)\b|\bunterminated\b",
            r"\b(?:could not|cannot|unable to|failed to) (?:be )?(?:pars|conver|unmarshal|deseriali[sz]|cast|coerc)|\bno (?:\w+ ){1,3}(?:provided|specified|given|supplied)\b|\bstrict mode violation|\b(?:is|not) a directory",
            r"\bcannot (?:contain|(?:specify|provide|use|set) both)|\bmutually exclusive|\bunknown (?:action|operation|command|identifier|mode|format|type)|\bambiguous\b",
            r"参数|格式|不能为空|必填|无效|無効|ungültig|invalide|inválid|неверн",
        ]),
    ),
    (
        Cause::loose(InvalidArguments, "invalid"),
        Pattern::any(&[
            r"\binvalid\b|\bnot (?:an? )?valid\b|\bmalformed\b|\billegal\b|\bunsupported\b|\bnot supported\b|\bunrecogni[sz]ed\b|\bvalidation\b|\bbad request\b|\bunprocessable",
            r"\btoo (?:few|many) (?:param|arg|values)|\boverflow\b|\bnot (?:\w+-)?seriali[sz]able|, got\b|\b(?:is needed|be given)\b|\bexpected schema",
            r"\bmissing\b|\bincorrect\b|\bwrong (?:type|format|number)|\bmust appear\b|\bby zero\b|\busage:|\bonly (?:\w+ ){1,4}(?:are|is) (?:allowed|supported)",
            r"\b(?:is )?not an? (?:file|number|<)|\bdomain error|\bis (?:empty|expected to be)\b|\bempty (?:command|query|text|input|string)|\bmatches \d+ |\bnot (?:provided|specified)",
        ]),
    ),
    (
        Cause::firm(BusinessRule, "action_refused"),
        Pattern::any(&[
            r"\b(?:can ?not|can't) (?:cancel|modify|refund|return|change|delete|edit|update|drop|alter|book|transfer|exchange|approve|merge|remove)\b",
        ]),
    ),
    (
        Cause::loose(InvalidArguments, "query_mistake"),
        Pattern::any(&[
            r"\b(?:columns?|subquery|aggregates?|clause|operator|window function|group by|order by|on conflict|select list|union query)\b",
        ]),
    ),
    (
        Cause::loose(Internal, "server_error"),
        Pattern::any(&[
            r"\binternal\b|\bserver error\b|\b(?:unexpected|unhandled|uncaught) (?:error|exception)|\btraceback\b|\bcrash|\bpanic\b|内部错误",
        ]),
    ),
    (
        Cause::loose(Unavailable, "try_later"),
        Pattern::any(&[r"\b(?:try again|retry) (?:later|shortly|in a)|\btemporar(?:y|ily)\b|\btransient\b|稍后"]),
    ),
    (
        Cause::loose(BusinessRule, "obligation"),
        Pattern::any(&[
            r"\b(?:cannot|can't|can not|may not|can only) be\b|\b(?:must|should)\b|\b(?:only|can only) \w+|\bnot (?:allowed|permitted|available|possible|enabled|active)\b|\bunavailable\b",
            r"\b(?:does|do) ?n[o']t (?:match|add up|allow|accept|belong|support|have)|\bmismatch|\bexceed|\btoo (?:many|late|early|high|low)\b|\bexpired\b|\bdeclined\b|\bin the past\b",
            r"\brequires\b|不能|不允许",
        ]),
    ),
    (
        Cause::loose(NotFound, "unknown_name"),
        Pattern::any(&[
            r"\bunknown (?:[a-df-z]|e[^rx])\w+|\Ano (?:\w+ ){1,2}(?:for|available)\b|: no (?:\w+ ){1,2}(?:for|available)\b|\bzero.results",
        ]),
    ),
];

/// What names in a message say is data, so they are read only if nothing else names a cause.
pub fn cause(message: &str) -> Option<Cause> {
    let nameless = NAMES.replace(message, "x");
    cause_in(&nameless).or_else(|| {
        Some(message.replace('_', " ")).filter(|words| *words != nameless).and_then(|words| cause_in(&words))
    })
}

pub fn cause_in(words: &str) -> Option<Cause> {
    /// A failure is told up to three times, and tools repeat themselves. Only hashes are kept.
    static KNOWN: LazyLock<(RandomState, Cache<u64, Option<Cause>>)> =
        LazyLock::new(|| (RandomState::new(), Cache::new(4096)));
    let (hasher, known) = &*KNOWN;
    let key = hasher.hash_one(words);
    known.get(&key).unwrap_or_else(|| {
        let cause = KINDS.iter().find(|(_, pattern)| pattern.is_in(words)).map(|(cause, _)| *cause);
        known.insert(key, cause);
        cause
    })
}

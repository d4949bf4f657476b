"""Names every key, field and channel in Redis. `docs/architecture.md` describes the layout."""

FORMAT = "groningen:format"
SERVICE_TOKEN = "groningen:service-token"
CHANGES = "groningen:changes"
BARRIER = "groningen:barrier"
HELD_SUBJECTS = "groningen:held-subjects"
OUTBOX = "groningen:outbox"
OUTBOX_TIMES = "groningen:outbox-times"
WATCHES = "groningen:watches"
WATCH_TIMES = "groningen:watch-times"

# Fields of a pipeline's hash.
PIPELINE = "pipeline"
VERSION = "version"
GROUP = "group"
TRIAL_COUNT = "trial-count"
LAST_WARNING = "last-warning"

# Fields of the hash of its plans.
CONFIG = "config"
TRIAL = "trial"

# Fields of a group's hash.
PROFILE = "profile"
SPACE = "space"
EARLIER = "earlier"
ANALYSIS = "analysis"
ARM = "arm"
BLOCK = "block"
GENERATION = "generation"

# Fields of a trial's hash.
CLAIM = "claim"
EXECUTION = "execution"
RESTARTS = "restarts"
SUMMARY = "summary"
EXTRACTION = "extraction"
VALIDITY = "validity"
SET_ASIDE = "set-aside"

# Fields of a watch's hash, beside its version.
WATCH = "watch"
WATCH_RUN = "firing"

# The field of an extraction's hash that counts its chunks.
CHUNK_COUNT = "count"


def numbered(field: str, suffix: int | str) -> str:
    return f"{field}:{suffix}"


def pipelines(scope: str) -> str:
    return f"groningen:pipelines:{scope}"


def active(scope: str) -> str:
    return f"groningen:active:{scope}"


def ended(scope: str) -> str:
    return f"groningen:ended:{scope}"


def pipeline(pipeline_id: str) -> str:
    return f"groningen:pipeline:{pipeline_id}"


def plans(pipeline_id: str) -> str:
    return f"groningen:plans:{pipeline_id}"


def group(pipeline_id: str, index: int) -> str:
    return f"groningen:group:{pipeline_id}:{index}"


def events(pipeline_id: str) -> str:
    return f"groningen:events:{pipeline_id}"


def warnings(pipeline_id: str) -> str:
    return f"groningen:warnings:{pipeline_id}"


def summaries(pipeline_id: str, page: int) -> str:
    return f"groningen:summaries:{pipeline_id}:{page}"


def lease(pipeline_id: str) -> str:
    return f"groningen:lease:{pipeline_id}"


def trial(pipeline_id: str, number: int) -> str:
    return f"groningen:trial:{pipeline_id}:{number}"


def extraction(pipeline_id: str, extraction_id: str) -> str:
    return f"groningen:gc-events:{pipeline_id}:{extraction_id}"


def watch(watch_id: str) -> str:
    return f"groningen:watch:{watch_id}"


def gone_webhook(url_digest: str) -> str:
    return f"groningen:gone-webhook:{url_digest}"


def session(cookie_digest: str) -> str:
    return f"groningen:session:{cookie_digest}"


def sessions(token_digest: str) -> str:
    return f"groningen:sessions:{token_digest}"


def login_link(key_digest: str) -> str:
    return f"groningen:login-link:{key_digest}"


def tickets(scope: str) -> str:
    return f"groningen:tickets:{scope}"


def schedulers(scope: str) -> str:
    return f"groningen:schedulers:{scope}"


def cluster_leases(scope: str) -> str:
    return f"groningen:cluster-leases:{scope}"


def permits(pool: str) -> str:
    return f"groningen:permits:{pool}"


def pool_limits(pool: str) -> str:
    return f"groningen:limits:{pool}"


def healthy(pool: str) -> str:
    return f"groningen:healthy:{pool}"


def replicas(service: str) -> str:
    return f"groningen:replicas:{service}"


def replica(service: str, name: str) -> str:
    return f"groningen:replica:{service}:{name}"

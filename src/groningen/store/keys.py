"""Every key, field and channel name in Redis. `docs/architecture.md` describes the layout."""

FORMAT = "groningen:format"
SERVICE_TOKEN = "groningen:service-token"
CHANGES = "groningen:changes"

# Fields of a pipeline's hash.
PIPELINE = "pipeline"
PROFILE = "profile"
SPACE = "space"
EARLIER = "earlier"
ARM = "arm"
BLOCK = "block"
GENERATION = "generation"
TRIAL = "trial"

# Fields of a trial's hash.
EXECUTION = "execution"
RESTARTS = "restarts"
SUMMARY = "summary"
EXTRACTION = "extraction"
VALIDITY = "validity"

# The field of an extraction's hash that counts its chunks.
CHUNK_COUNT = "count"


def numbered(field: str, suffix: int | str) -> str:
    return f"{field}:{suffix}"


def pipelines(scope: str) -> str:
    return f"groningen:pipelines:{scope}"


def running(scope: str) -> str:
    return f"groningen:running:{scope}"


def pipeline(pipeline_id: str) -> str:
    return f"groningen:pipeline:{pipeline_id}"


def events(pipeline_id: str) -> str:
    return f"groningen:events:{pipeline_id}"


def lease(pipeline_id: str) -> str:
    return f"groningen:lease:{pipeline_id}"


def trial(pipeline_id: str, number: int) -> str:
    return f"groningen:trial:{pipeline_id}:{number}"


def extraction(pipeline_id: str, extraction_id: str) -> str:
    return f"groningen:gc-events:{pipeline_id}:{extraction_id}"


def replicas(service: str) -> str:
    return f"groningen:replicas:{service}"


def replica(service: str, name: str) -> str:
    return f"groningen:replica:{service}:{name}"

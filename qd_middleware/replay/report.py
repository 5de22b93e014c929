"""What a replay found, as plain data. Each figure counts a search as often as it was made."""

import msgspec

from qd_middleware.replay.ingest import Problem


class Query(msgspec.Struct, frozen=True):
    text: str
    index: str
    count: int
    difficulty: float | None
    label: str | None = msgspec.field(name="class")
    route: tuple[str, ...]
    query: str | None
    """The text that was searched for, when the search was widened."""
    hits_before: int
    hits_after: int
    movement: float


class ZeroHits(msgspec.Struct, frozen=True):
    before: int
    after: int
    commonest: list[Query]


class Movement(msgspec.Struct, frozen=True):
    """Over the rescued searches."""

    mean: float
    """From 0, the same top ten in the same order, to 1, nothing shared."""
    first_hit_changed: float
    """A share."""
    new_in_top_ten: float
    """A mean."""


class Latency(msgspec.Struct, frozen=True):
    median: float
    p95: float
    p99: float


class Load(msgspec.Struct, frozen=True):
    """As if no decision were remembered."""

    searches_per_query: float
    cluster_time_ratio: float | None
    """By the cluster's `took`. None if its searches were too quick for it to count."""


class Clicks(msgspec.Struct):
    total: int = 0
    unmatched: int = 0
    """Their search is not in the log, or the document is on neither page."""
    up: int = 0
    same: int = 0
    down: int = 0
    gained: int = 0
    """Of those that went up: not on the page before."""
    lost: int = 0
    """Of those that went down: not on the page after."""
    reciprocal_rank_before: float = 0.0
    reciprocal_rank_after: float = 0.0


class Report(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    queries: int
    """Searches read from the log."""
    skipped: int
    """Lines that gave none."""
    distinct: int
    failed: int
    """Of `queries`, those that the cluster refused."""
    answered: int
    """What the counts below add up to. It exceeds `queries` if a table gave counts."""
    rescued: int
    difficulty: list[int]
    """Searches in each tenth of the scale, easiest first."""
    classes: dict[str, int]
    routes: dict[str, int]
    reasons: dict[str, int]
    hardest: list[Query]
    zero_hits: ZeroHits
    movement: Movement | None
    added_ms: Latency
    added_ms_rescued: Latency | None
    load: Load
    clicks: Clicks | None
    skipped_lines: list[Problem]
    failures: list[Problem]
    notices: list[str]

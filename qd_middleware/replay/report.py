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
    """How far the rankings of the rescued searches changed."""

    mean: float
    """The mean movement, from 0 for the same top ten in the same order to 1 for no shared hit."""
    first_hit_changed: float
    """The share of those searches that have a new first hit."""
    new_in_top_ten: float
    """The mean number of new hits in the top ten."""


class Latency(msgspec.Struct, frozen=True):
    median: float
    p95: float
    p99: float


class Load(msgspec.Struct, frozen=True):
    """The load on the cluster. It is an upper bound, since a replay caches no decisions."""

    searches_per_query: float
    cluster_time_ratio: float | None
    """The ratio of `took` after to before. None if the searches were too quick to measure."""


class Clicks(msgspec.Struct):
    total: int = 0
    unmatched: int = 0
    """Clicks whose search is not in the log, or whose document is in neither ranking."""
    up: int = 0
    same: int = 0
    down: int = 0
    gained: int = 0
    """Clicks among `up` whose document was not on the original page."""
    lost: int = 0
    """Clicks among `down` whose document is not on the new page."""
    reciprocal_rank_before: float = 0.0
    reciprocal_rank_after: float = 0.0


class Report(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    queries: int
    """How many searches were read from the log."""
    skipped: int
    """How many lines held no usable search."""
    distinct: int
    failed: int
    """How many of `queries` the cluster refused."""
    answered: int
    """The total of the counts below. It exceeds `queries` if a table gave counts."""
    rescued: int
    difficulty: list[int]
    """A histogram of predicted difficulty in tenths, easiest first."""
    classes: dict[str, int]
    routes: dict[str, int]
    reasons: dict[str, int]
    """Why each search that was not rescued was left alone."""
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

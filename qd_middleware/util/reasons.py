"""Why a search was relayed or fell back."""

from enum import StrEnum, auto


class Reason(StrEnum):
    """The values of `X-QD-Reason`, which docs/requests.md explains."""

    # The settings or the caller ask for no rescue.
    INDEX_NOT_NAMED = auto()
    OFF = auto()
    UNKNOWN_MODE = auto()
    PROTECTED = auto()

    # The request is not a text search that can be rewritten safely.
    NOT_A_SEARCH = auto()
    NO_TEXT = auto()
    UNCLEAR_TEXT = auto()
    CURSOR = auto()
    MIN_SCORE = auto()
    VECTOR_SEARCH = auto()
    UNSUPPORTED_QUERY = auto()
    UNSUPPORTED_OPTION = auto()
    UNSUPPORTED_PARAMETER = auto()
    NOT_JSON = auto()
    SIGNED = auto()
    DUPLICATE_KEYS = auto()
    MALFORMED = auto()

    # The request is past a limit.
    BODY_TOO_LARGE = auto()
    TOO_DEEP = auto()
    TEXT_TOO_LONG = auto()
    TOO_MANY_CLAUSES = auto()
    TOO_MANY_ITEMS = auto()

    # The search may be widened, but keeps the cluster's order.
    COUNT_ONLY = auto()
    FIELD_SORT = auto()
    OWN_RESCORE = auto()
    OWN_SCORING = auto()
    FEW_HITS = auto()
    EXACT_MATCH = auto()
    NO_TEXT_IN_SOURCE = auto()
    UNREADABLE_TEXT = auto()
    DOCUMENTS_TOO_LARGE = auto()

    # The rescue failed.
    DEADLINE = auto()
    REQUEST_BUDGET = auto()
    OVERLOADED = auto()
    CLUSTER_BUSY = auto()
    CLUSTER_UNREACHABLE = auto()
    CLUSTER_ERROR = auto()
    PARTIAL_RESULTS = auto()
    PROBE_REFUSED = auto()
    PROBE_UNREADABLE = auto()
    NO_STATISTICS = auto()
    RESCUE_REFUSED = auto()
    BAD_PROPOSAL = auto()
    ERROR = auto()
    ESCALATION_FAILED = auto()
    FIRST_PAGE_FELL_BACK = auto()
    STARTING = auto()


FAILURES = frozenset(list(Reason)[list(Reason).index(Reason.DEADLINE) :])
"""The reasons that may not hold for the next request."""

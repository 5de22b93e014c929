"""A proxy for Elasticsearch and OpenSearch that detects hard queries and rescues them.

The names here are the Python API. Each is imported on first use, to keep `qd` quick to start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qd_middleware.api.asynchronous import AsyncMiddleware, Result
    from qd_middleware.api.synchronous import Middleware
    from qd_middleware.predictors.evidence import Evidence, Need, predictor
    from qd_middleware.predictors.linguistic import analyze
    from qd_middleware.routing.case import Case
    from qd_middleware.routing.decision import Decision
    from qd_middleware.routing.proposal import Proposal
    from qd_middleware.routing.strategy import Stage, Strategy
    from qd_middleware.strategies.registry import register_predictor, register_strategy
    from qd_middleware.util.errors import QdError

__all__ = [
    "AsyncMiddleware",
    "Case",
    "Decision",
    "Evidence",
    "Middleware",
    "Need",
    "Proposal",
    "QdError",
    "Result",
    "Stage",
    "Strategy",
    "analyze",
    "predictor",
    "register_predictor",
    "register_strategy",
]

_MODULES = {
    "api.asynchronous": ("AsyncMiddleware", "Result"),
    "api.synchronous": ("Middleware",),
    "routing.decision": ("Decision",),
    "util.errors": ("QdError",),
    "predictors.linguistic": ("analyze",),
    "routing.case": ("Case",),
    "strategies.registry": ("register_predictor", "register_strategy"),
    "routing.strategy": ("Stage", "Strategy"),
    "routing.proposal": ("Proposal",),
    "predictors.evidence": ("Evidence", "Need", "predictor"),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)

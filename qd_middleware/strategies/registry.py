"""The strategies, by name: those that ship, and the user's own."""

import pkgutil
import re
from collections.abc import Iterable, Mapping

from qd_middleware.config.settings import Settings
from qd_middleware.routing.strategy import Stage, Strategy
from qd_middleware.strategies.disambiguation import Disambiguation
from qd_middleware.strategies.expansion import Expansion
from qd_middleware.strategies.reformulation import Reformulation
from qd_middleware.strategies.relaxation import Relaxing
from qd_middleware.strategies.semantic import Semantic
from qd_middleware.strategies.spelling import Spelling
from qd_middleware.util.errors import QdError

MODES = ("auto", "observe", "off", "always")

_BUILT_IN: tuple[Strategy, ...] = (
    Spelling(),
    Relaxing(),
    Reformulation(),
    Expansion(),
    Semantic(),
    Disambiguation(),
)
_SHIPPED = frozenset(each.name for each in _BUILT_IN)
_registered: dict[str, Strategy] = {}


def register_strategy(strategy: Strategy) -> None:
    """Make a strategy known to the pipelines that this process opens from now on."""
    _registered[_checked(strategy).name] = strategy


def strategies_for(settings: Settings) -> dict[str, Strategy]:
    """Every strategy, in the order they run. Refuses settings that name an unknown one."""
    every = [*_BUILT_IN, *_registered.values(), *map(_plugin, settings.plugins)]
    known = {strategy.name: strategy for strategy in sorted(every, key=lambda s: s.stage)}
    for index, own in settings.index.items():
        routed = [name for route in own.routes.values() for name in route]
        as_mode = [] if own.mode in MODES else own.mode.split(",")
        for name in (*own.strategies, *routed, *as_mode):
            if name not in known:
                choices = ", ".join([*(MODES if name in as_mode else ()), *known])
                raise QdError(f'[index."{index}"]: "{name}" is unknown. Choose from {choices}.')
    return known


def widens_by_plugin(strategies: Mapping[str, Strategy], names: Iterable[str]) -> bool:
    """Whether one of these is the user's own, and runs on every search."""
    return any(strategies[name].stage <= Stage.MATCHING for name in names if name not in _SHIPPED)


def _plugin(reference: str) -> Strategy:
    try:
        found = pkgutil.resolve_name(reference)
        return _checked(found() if isinstance(found, type) else found)
    except Exception as error:  # Importing runs the user's own code.
        raise QdError(f'plugins: cannot load "{reference}": {error}') from error


def _checked(strategy: Strategy) -> Strategy:
    if not isinstance(getattr(strategy, "stage", None), Stage) or not hasattr(strategy, "propose"):
        raise QdError("A strategy needs `name`, `stage` and `async def propose(self, case)`.")
    reserved = {*MODES, "pass", "router", *_SHIPPED}
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", strategy.name) or strategy.name in reserved:
        raise QdError(f'The strategy name "{strategy.name}" is taken, or not a lower-case word.')
    return strategy

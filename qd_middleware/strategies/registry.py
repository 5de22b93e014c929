"""The strategies and predictors of a pipeline: those that ship, and the user's own."""

import inspect
import pkgutil
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from qd_middleware.config.settings import Settings
from qd_middleware.predictors.catalogue import PREDICTORS, Catalogue
from qd_middleware.predictors.evidence import Need, Predictor
from qd_middleware.routing.strategy import MODES, Stage, Strategy
from qd_middleware.strategies.disambiguation import Disambiguation
from qd_middleware.strategies.escalation import Escalation
from qd_middleware.strategies.expansion import Expansion
from qd_middleware.strategies.meaning import Meaning
from qd_middleware.strategies.reformulation import Reformulation
from qd_middleware.strategies.relaxation import Relaxing
from qd_middleware.strategies.rerank import Rerank
from qd_middleware.strategies.semantic import Semantic
from qd_middleware.strategies.spelling import Spelling
from qd_middleware.util.errors import QdError

_BUILT_IN: tuple[Strategy, ...] = (
    Spelling(),
    Relaxing(),
    Meaning(),
    Reformulation(),
    Expansion(),
    Semantic(),
    Disambiguation(),
)
_ESCALATIONS: tuple[Any, ...] = (Rerank, Escalation)
"""They hold models and connections, so each pipeline opens its own."""
_RESERVED = {
    *MODES,
    "pass",
    "router",
    *PREDICTORS,
    *(each.name for each in (*_BUILT_IN, *_ESCALATIONS)),
}
_registered: dict[str, Any] = {}


@dataclass(frozen=True)
class Plugins:
    strategies: dict[str, Strategy]
    """In the order in which they run."""
    predictors: Catalogue


def register_strategy(strategy: Strategy | type[Strategy]) -> None:
    """Make a strategy, or its class, known to the pipelines that are opened from now on."""
    if not _is_strategy(strategy):
        raise QdError("A strategy needs `name`, `stage` and `async def propose(self, case)`.")
    _registered[_name_of(strategy)] = strategy


def register_predictor(predictor: object) -> None:
    """Make a predictor, or its class, known to the pipelines that are opened from now on."""
    if not _is_predictor(predictor):
        raise QdError("A predictor needs `name` and `needs`, and is called with the evidence.")
    _registered[_name_of(predictor)] = predictor


@asynccontextmanager
async def open_plugins(settings: Settings) -> AsyncIterator[Plugins]:
    """A class is called with its `[plugin.NAME]` table, and the object is closed at the end."""
    given = _given(settings)
    if unknown := [name for name in settings.plugin if not isinstance(given.get(name), type)]:
        raise QdError(f"[plugin.{unknown[0]}]: no class in `plugins` has that name.")
    async with AsyncExitStack() as stack:
        made = [_made(each, settings.plugin.get(name, {}), stack) for name, each in given.items()]
        escalations = [_made(each, {}, stack) for each in _ESCALATIONS]
        for each in escalations:
            await each.open(settings)
        strategies = sorted(
            [*_BUILT_IN, *escalations, *filter(_is_strategy, made)], key=lambda each: each.stage
        )
        predictors = [Predictor(p.name, p.needs, p) for p in made if not _is_strategy(p)]
        plugins = Plugins(
            {each.name: each for each in strategies}, Catalogue([*PREDICTORS.values(), *predictors])
        )
        _check_strategy_names(settings, plugins)
        yield plugins


def predictor_names(settings: Settings) -> list[str]:
    return [*PREDICTORS, *(name for name, each in _given(settings).items() if _is_predictor(each))]


def _given(settings: Settings) -> dict[str, Any]:
    return _registered | {_name_of(each): each for each in map(_imported, settings.plugins)}


def _imported(reference: str) -> Any:
    try:
        found = pkgutil.resolve_name(reference)
        # A class may set its name and stage only when it is called.
        found = found() if isinstance(found, type) and not hasattr(found, "name") else found
    except Exception as error:  # Importing runs the user's own code.
        raise QdError(f'plugins: cannot load "{reference}": {error}') from error
    if not (_is_strategy(found) or _is_predictor(found)):
        raise QdError(
            f'plugins: "{reference}" needs `name`, and either `stage` and `propose` for a '
            "strategy, or `needs` for a predictor."
        )
    return found


def _made(plugin: Any, table: dict[str, Any], stack: AsyncExitStack) -> Any:
    if not isinstance(plugin, type):
        return plugin
    try:
        made = plugin(**table)
    except Exception as error:
        raise QdError(f"[plugin.{_name_of(plugin)}]: {error}") from error
    if close := getattr(made, "close", None):
        (stack.push_async_callback if inspect.iscoroutinefunction(close) else stack.callback)(close)
    return made


def _is_strategy(plugin: object) -> bool:
    return isinstance(getattr(plugin, "stage", None), Stage) and hasattr(plugin, "propose")


def _is_predictor(plugin: object) -> bool:
    return isinstance(getattr(plugin, "needs", None), Need) and callable(plugin)


def _name_of(plugin: object) -> str:
    name = str(getattr(plugin, "name", ""))
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name in _RESERVED:
        raise QdError(f'The plugin name "{name}" is taken, or not a lower-case word.')
    return name


def _check_strategy_names(settings: Settings, plugins: Plugins) -> None:
    for index, table in settings.index.items():
        routed = [name for route in table.routes.values() for name in route]
        as_mode = [] if table.mode in MODES else table.mode.split(",")
        for name in (*table.strategies, *routed, *as_mode):
            if name not in plugins.strategies:
                choices = ", ".join([*(MODES if name in as_mode else ()), *plugins.strategies])
                raise QdError(f'[index."{index}"]: "{name}" is unknown. Choose from {choices}.')

"""What the state folder holds about each index, reloaded when it changes."""

import logging
import math
import time
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import quote

import msgspec

from qd_middleware.config.settings import Settings
from qd_middleware.difficulty.model import Model
from qd_middleware.util.errors import QdError
from qd_middleware.util.files import write_atomically
from qd_middleware.util.ttl_cache import TTLCache

_CHECK_SECONDS = 1.0
_log = logging.getLogger(__name__)


class Calibration(msgspec.Struct, frozen=True):
    """Predictor values of unlabelled queries, not the queries: it fits any later model too."""

    format: Literal[1]
    rows: list[dict[str, float]]
    drawn: bool
    """True if the queries were drawn from the documents."""
    embedder_suits: bool
    """False if the embedder proved unable to read this index."""

    def applied_to(self, model: Model) -> Model:
        return model.shifted_by(self.rows) if self.drawn else model.scaled_to(self.rows)


class Fields(msgspec.Struct, frozen=True):
    """The text fields that `qd warm` detected, so that the proxy asks for the same vectors."""

    format: Literal[1]
    fields: tuple[str, ...]


Stored = TypeVar("Stored", Model, Calibration, Fields)
_FILES = {Model: "model.json", Calibration: "calibration.json", Fields: "fields.json"}


@dataclass(frozen=True)
class Profile:
    model: Model
    embedder_suits: bool = True
    fields: tuple[str, ...] = ()
    changed_at: float = 0.0


@cache
def shipped_model() -> Model:
    return msgspec.json.decode(
        (files("qd_middleware") / "data/model.json").read_bytes(), type=Model
    )


class Profiles:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._loaded: TTLCache[str, tuple[float, object, Profile]] = TTLCache(1_000)

    def path(self, index: str, kind: type[Stored]) -> Path:
        name = quote(index or "*", safe="").replace(".", "%2E")[:200]
        return self._settings.state_folder / "indices" / name / _FILES[kind]

    def save(self, index: str, stored: Stored) -> Path:
        path = self.path(index, type(stored))
        write_atomically(path, msgspec.json.encode(stored))
        self._loaded.clear()
        return path

    def of(self, index: str) -> Profile:
        """An index's own files, else those of the pattern that names it, else the shipped model."""
        checked, before, profile = self._loaded.get(index) or (-math.inf, None, None)
        if profile is None or time.monotonic() - checked > _CHECK_SECONDS:
            found = (
                self._find(index, Model),
                self._find(index, Calibration),
                self._find(index, Fields),
            )
            if profile is None or found != before:
                profile = _load(*found)
            self._loaded.put(index, (time.monotonic(), found, profile))
        return profile

    def _find(self, index: str, kind: type[Stored]) -> tuple[Path, float] | None:
        for name in dict.fromkeys((index, self._settings.entry_for(index) or index)):
            try:
                return (path := self.path(name, kind)), path.stat().st_mtime
            except OSError:
                continue
        return None


def _load(*found: tuple[Path, float] | None) -> Profile:
    def read(place: tuple[Path, float] | None, kind: type[Stored], command: str) -> Stored | None:
        try:
            return _read(place[0], kind) if place else None
        except QdError as error:
            _log.warning("%s It is ignored: run `qd %s` again, or delete it.", error, command)
            return None

    model = read(found[0], Model, "train") or shipped_model()
    calibration = read(found[1], Calibration, "calibrate")
    fields = read(found[2], Fields, "warm")
    return Profile(
        calibration.applied_to(model) if calibration else model,
        calibration.embedder_suits if calibration else True,
        fields.fields if fields else (),
        min(max((place[1] for place in found if place), default=0.0), time.time()),
    )


def _read(path: Path, kind: type[Stored]) -> Stored:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError) as error:
        raise QdError(f"{path} is damaged, or from a later release: {error}.") from error

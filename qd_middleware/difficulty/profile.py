"""What the state folder holds about each index, reloaded when it changes."""

import logging
import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, TypeVar, cast
from urllib.parse import quote, unquote

import msgspec

from qd_middleware.cluster.layout import Layout
from qd_middleware.config.settings import IndexSettings, Settings
from qd_middleware.difficulty.model import Model
from qd_middleware.predictors.catalogue import PREDICTORS
from qd_middleware.text.language import Language
from qd_middleware.text.languages import ENGLISH, LANGUAGES
from qd_middleware.text.vocabulary import Vocabulary
from qd_middleware.util.files import write_atomically
from qd_middleware.util.ttl_cache import TTLCache

_CHECK_SECONDS = 1.0
_SNAPSHOT = "snapshot"
_log = logging.getLogger(__name__)


class Calibration(msgspec.Struct, frozen=True):
    """Predictor values of unlabelled queries, not the queries: it fits any later model too."""

    format: Literal[1]
    rows: list[dict[str, float]]
    drawn: bool
    """True if the queries were drawn from the documents."""
    embedder_suits: bool
    """False if the embedder proved unable to read this index."""
    snapshot_rows: list[dict[str, float]] = []
    """The same queries as seen with the index's snapshot. Drawn queries tell it nothing."""

    def applied_to(self, model: Model) -> Model:
        inner = model.snapshot
        if inner and self.snapshot_rows:
            inner = inner.scaled_to(self.snapshot_rows)
        outer = model.shifted_by(self.rows) if self.drawn else model.scaled_to(self.rows)
        return msgspec.structs.replace(outer, snapshot=inner)


Stored = TypeVar("Stored", Model, Calibration, Layout, Vocabulary)
_FILES: dict[type, str] = {
    Model: "model.json",
    Calibration: "calibration.json",
    Layout: "fields.json",
}
_FILES[Vocabulary] = "vocabulary.bin"


@dataclass(frozen=True)
class Profile:
    model: Model
    language: Language
    embedder_suits: bool = True
    layout: Layout | None = None
    changed_at: float = 0.0
    """When the model or its calibration last changed."""
    vocabulary: Vocabulary | None = None
    calibrated_on_queries: bool = False
    snapshot_folder: Path | None = None
    """Beside the layout, which `qd warm` saves first. It may hold no snapshot yet."""


@cache
def shipped_model() -> Model:
    return msgspec.json.decode(
        (files("qd_middleware") / "data/model.json").read_bytes(), type=Model
    )


class Profiles:
    def __init__(self, settings: Settings, predictors: Collection[str] = PREDICTORS) -> None:
        self._predictors = predictors
        self._settings = settings
        self._loaded: TTLCache[str, tuple[float, object, Profile]] = TTLCache(1_000)

    def path(self, index: str, kind: type[Stored]) -> Path:
        return self._folder(index) / _FILES[kind]

    def snapshot_folder(self, index: str) -> Path:
        return self._folder(index) / _SNAPSHOT

    def warmed(self) -> list[str]:
        """The indices that have a snapshot, and that the settings name or match by a pattern."""
        folders = (self._settings.state_folder / "indices").glob(f"*/{_SNAPSHOT}")
        names = sorted(unquote(folder.parent.name) for folder in folders)
        return [name for name in names if self._settings.entry_for(name)]

    def _folder(self, index: str) -> Path:
        name = quote(index or "*", safe="").replace(".", "%2E")[:200]
        return self._settings.state_folder / "indices" / name

    def save(self, index: str, stored: Stored) -> Path:
        path = self.path(index, type(stored))
        content = msgspec.json.encode(stored)
        # Rewriting an unchanged file would make the proxy decide its searches again.
        if not path.is_file() or path.read_bytes() != content:
            write_atomically(path, content)
        self._loaded.clear()
        return path

    def of(self, index: str) -> Profile:
        """An index's own files, else those of the pattern that names it, else the shipped model."""
        checked, before, profile = self._loaded.get(index) or (-math.inf, None, None)
        if profile is None or time.monotonic() - checked > _CHECK_SECONDS:
            found = (
                self._find(index, Model),
                self._find(index, Calibration),
                self._find(index, Layout),
                self._find(index, Vocabulary),
            )
            if profile is None or found != before:
                profile = self._load(index, *found)
            self._loaded.put(index, (time.monotonic(), found, profile))
        return profile

    def layout(self, index: str) -> Layout | None:
        return _read(self._find(index, Layout), Layout, "warm")

    def _find(self, index: str, kind: type[Stored]) -> tuple[Path, float] | None:
        for name in dict.fromkeys((index, self._settings.entry_for(index) or index)):
            try:
                return (path := self.path(name, kind)), path.stat().st_mtime
            except OSError:
                continue
        return None

    def _load(self, index: str, *found: tuple[Path, float] | None) -> Profile:
        model = _read(found[0], Model, "train") or shipped_model()
        if unknown := model.named_predictors - set(self._predictors):
            path = found[0] and found[0][0]
            _log.warning('%s is ignored: no plugin gives its predictor "%s".', path, min(unknown))
            model = shipped_model()
        model, calibration = model.upgraded(), _read(found[1], Calibration, "calibrate")
        settings = self._settings.index.get(self._settings.entry_for(index) or "", IndexSettings())
        vocabulary = _read(found[3], Vocabulary, "warm")
        language = LANGUAGES.get(
            settings.language or "", vocabulary.language if vocabulary else ENGLISH
        )
        return Profile(
            calibration.applied_to(model) if calibration else model,
            language,
            calibration.embedder_suits if calibration else True,
            _read(found[2], Layout, "warm"),
            min(max((place[1] for place in found[:2] if place), default=0.0), time.time()),
            vocabulary=vocabulary if vocabulary and vocabulary.language is language else None,
            calibrated_on_queries=bool(calibration and not calibration.drawn),
            snapshot_folder=found[2] and found[2][0].with_name(_SNAPSHOT),
        )


def _read(place: tuple[Path, float] | None, kind: type[Stored], command: str) -> Stored | None:
    try:
        if place and kind is Vocabulary:
            opened: Any = Vocabulary(place[0])
            return cast(Stored, opened)
        return msgspec.json.decode(place[0].read_bytes(), type=kind) if place else None
    except (OSError, ValueError) as error:
        problem = f"{place and place[0]} is damaged, or from a later release: {error}."
        _log.warning("%s It is ignored: run `qd %s` again, or delete it.", problem, command)
        return None

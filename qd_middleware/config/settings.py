"""qd.toml, typed."""

import difflib
import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs

from qd_middleware.config.cache import CacheSettings
from qd_middleware.config.embedder import EmbedderSettings
from qd_middleware.config.escalation import EscalationSettings
from qd_middleware.config.live import LiveSettings
from qd_middleware.config.proxy import ProxySettings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.util.errors import QdError


class IndexSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    mode: str = "auto"
    """What a request without `X-QD-Mode` gets."""
    effort: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    """Trades cost for quality: about this share of queries is reordered.

    By default 0.78 for an index with a snapshot, where a rescue costs less, and else 0.55.
    """
    strategies: tuple[str, ...] = (
        "spelling",
        "relaxation",
        "meaning",
        "reformulation",
        "expansion",
        "semantic",
        "disambiguation",
        "rerank",
        "escalation",
    )
    """The strategies that the router may choose."""
    routes: dict[str, tuple[str, ...]] = {}
    """Fixed routes by class, or "*" for every class. An empty list means pass."""
    fields: tuple[str, ...] = ()
    """The `_source` fields that hold a document's text. Detected when empty."""
    search_fields: tuple[str, ...] = ()
    """The fields that a search box searches, by name or pattern. Detected when empty."""
    language: str | None = None
    """The language of the documents. `qd warm` detects it; until then it is English."""
    window: Annotated[int, msgspec.Meta(ge=10, le=500)] = 100
    """How many of the top hits a rescue reads and may reorder."""
    few_hits: Annotated[int, msgspec.Meta(ge=0, le=100)] = 1
    """A search is loosened only when it has fewer hits than this."""
    deadline_ms: Annotated[float, msgspec.Meta(gt=0)] = 100
    """How long prediction and rescue may delay a search."""
    protected_words: tuple[str, ...] = ()
    """Words that are never corrected, in any letter case."""
    synonyms: tuple[str, ...] = ()
    """Lines in Solr's format: "couch, sofa" searches for both, and "tv => television" replaces."""
    forbidden_replacements: tuple[str, ...] = ()
    """Lines such as "stihl => steel", naming respellings that are never made."""
    protected_queries: tuple[str, ...] = ()
    """Texts that are never rescued, in any letter case."""
    annotate: bool = False
    """Add the `qd` object to each reply, as `X-QD-Annotate: true` does."""
    escalation: EscalationSettings = EscalationSettings()


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    state: str | None = None
    """The folder for models, calibration and vectors. By default, the user's data folder."""
    plugins: tuple[str, ...] = ()
    """Strategies and predictors of your own, each as "module:attribute"."""
    plugin: dict[str, dict[str, Any]] = {}
    """The keyword arguments for each plugin's class, by the plugin's name."""
    upstream: UpstreamSettings = UpstreamSettings()
    proxy: ProxySettings = ProxySettings()
    live: LiveSettings = LiveSettings()
    cache: CacheSettings = CacheSettings()
    embedder: EmbedderSettings = EmbedderSettings()
    index: dict[str, IndexSettings] = {}
    """The indices to rescue, by name or pattern."""

    @property
    def state_folder(self) -> Path:
        if self.state is None:
            return platformdirs.user_data_path("qd-middleware")
        return Path(self.state).expanduser()

    def entry_for(self, expression: str) -> str | None:
        """The `index` key that governs an index expression, or None if any part is not named."""
        if expression in self.index and "," not in expression:
            return expression
        parts = [part for part in expression.split(",") if not part.startswith("-")]
        entries = [self._entry_for_part("*" if part in ("", "_all") else part) for part in parts]
        return entries[0] if entries and None not in entries else None

    def _entry_for_part(self, name: str) -> str | None:
        if name in self.index:
            return name
        patterns = [pattern for pattern in self.index if fnmatchcase(name, pattern)]
        return max(patterns, key=len, default=None)

    def naming(self, *expressions: str) -> "Settings":
        """These settings, with the given indices among those to rescue."""
        names = [part for each in expressions for part in each.split(",") if part[:1] != "-"]
        added = {name: IndexSettings() for name in names if self.entry_for(name) is None}
        return msgspec.structs.replace(self, index=self.index | added)

    def with_every_index(self, **changes: object) -> "Settings":
        """These settings, with the same changes made to each index."""
        index = {k: msgspec.structs.replace(v, **changes) for k, v in self.index.items()}
        return msgspec.structs.replace(self, index=index)


def read_settings(path: Path) -> Settings:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise QdError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise QdError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise QdError(f"{path}: not valid TOML: {error}.") from error
    try:
        return msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        problem = _in_plain_words(str(error)).replace(".NAME", f".{_faulty_index(table)}", 1)
        raise QdError(f"{path}: {problem}") from error


def _faulty_index(table: dict[str, object]) -> str:
    """The name of the first `[index]` table that is wrong, which msgspec's error leaves out."""
    indices = table.get("index")
    for name, each in indices.items() if isinstance(indices, dict) else ():
        try:
            msgspec.convert(each, IndexSettings)
        except msgspec.ValidationError:
            return name if re.fullmatch(r"[\w-]+", name) else f'"{name}"'
    return "NAME"


def _in_plain_words(problem: str) -> str:
    cause, _, place = problem.partition(" - at ")
    place = place.strip("`").removeprefix("$.").replace("[...]", ".NAME")
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", cause)
    if not unknown:
        return f"{place}: {cause}." if place else f"{cause}."
    tables = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    table = (
        tables | {"index.NAME": IndexSettings, "index.NAME.escalation": EscalationSettings}
    ).get(place, Settings)
    choices = table.__struct_fields__
    if close := difflib.get_close_matches(unknown[1], choices, n=1):
        hint = f'Did you mean "{close[0]}"?'
    else:
        hint = f"The settings there are {', '.join(choices)}."
        if table is IndexSettings:
            hint += ' An index name with a dot needs quotes: [index."docs.v2"].'
    where = f"[{place}]" if place else "the top level"
    return f'unknown setting "{unknown[1]}" in {where}. {hint}'

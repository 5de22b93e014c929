"""The parts of an HTML page. `Markup.format` escapes whatever is not already markup."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import msgspec
from markupsafe import Markup

from qd_middleware.reporting.table import Table, tone

_NARROW_COLUMNS = 3  # A table with more does not fit a phone's screen.


@dataclass(frozen=True)
class Page:
    html: bytes
    policy: str
    """The Content-Security-Policy, which allows only the page's own style and script."""


@cache
def asset(name: str, package: str = "qd_middleware.reporting") -> str:
    return files(package).joinpath("assets", name).read_text(encoding="utf-8")


def page(
    title: str,
    subtitle: str,
    *blocks: Markup,
    script: str = "",
    style: str = "",
    live: bool = False,
) -> Page:
    """Build a self-contained page. Only a `live` page may call the server that it came from."""
    style = asset("style.css") + style
    script = asset("rankings.js") + asset("explorer.js") + script
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    ) + ("; connect-src 'self'" if live else "")
    html = Markup(asset("page.html")).format(
        title=title,
        subtitle=subtitle,
        policy=policy,
        style=Markup(style),
        script=Markup(script),
        body=Markup("\n").join(blocks),
    )
    return Page(html.encode(errors="replace"), policy)


def cards(*figures: tuple[str, str, str]) -> Markup:
    """Show headline figures as cards. Each has a label, a value and a remark."""
    card = Markup('<div class="card"><span>{}</span><b class="{}">{}</b><small>{}</small></div>')
    shown = (card.format(label, tone(value), value, remark) for label, value, remark in figures)
    return Markup('<div class="cards">{}</div>').format(Markup().join(shown))


def panel(title: str, content: Markup, note: str = "") -> Markup:
    return Markup('<section class="panel"><h2>{}</h2>{}<p class="note">{}</p></section>').format(
        title, content, note
    )


def columns(*blocks: Markup) -> Markup:
    return Markup('<div class="columns">{}</div>').format(Markup().join(blocks))


def notices(messages: Iterable[str]) -> Markup:
    return Markup().join(Markup('<p class="notice">{}</p>').format(each) for each in messages)


def table(data: Table) -> Markup:
    def row(tag: str, cells: Sequence[str]) -> Markup:
        shown = (
            Markup('<{0} class="{1}" data-label="{2}">{3}</{0}>').format(
                tag, "" if column < data.labels else f"figure {tone(cell)}", label, cell
            )
            for column, (label, cell) in enumerate(zip(data.header, cells, strict=False))
        )
        return Markup("<tr>{}</tr>").format(Markup().join(shown))

    body = Markup().join(row("td", cells) for cells in data.rows)
    shown = Markup('<table class="{}"><thead>{}</thead><tbody>{}</tbody></table>').format(
        "wide" if len(data.header) > _NARROW_COLUMNS else "", row("th", data.header), body
    )
    return panel(data.title, Markup('<div class="scroll">{}</div>').format(shown), data.note)


class Ranking(msgspec.Struct, frozen=True):
    """One system's results for one query."""

    name: str
    ids: Sequence[str]
    remark: str = ""
    notes: dict[str, str] = {}
    """Explanations of the ranking, such as the terms that a rescue added."""


class ExplorerRow(msgspec.Struct, frozen=True):
    """A row of the explorer. Opening it shows the first ranking beside each of the others."""

    key: str
    """The key by which a mark in a plot opens this row."""
    cells: Sequence[str]
    sides: Sequence[Ranking]
    grades: dict[str, int] | None = None
    text: str = ""
    """The whole query, if the first cell may hold only its start."""


def explorer(
    header: Sequence[str], rows: Sequence[ExplorerRow], snippets: dict[str, str], labels: int = 1
) -> Markup:
    """Build a sortable table of queries. The browser draws rows on demand, so thousands fit."""
    data = {"header": header, "labels": labels, "rows": rows, "snippets": snippets}
    # Escaping "<" keeps any text in the data from closing the script element.
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    holder = Markup('<div id="explorer"><script type="application/json">{}</script></div>')
    return holder.format(Markup(text))


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()

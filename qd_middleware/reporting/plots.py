"""Small SVG plots, coloured by the page's style sheet."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

_WIDTH, _HEIGHT = 400, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 388, 12, 226  # The edges of the area inside the axes.


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    tip: str = ""
    tone: str = "accent"
    """The colour's CSS class: accent, muted, warn, up or down."""
    key: str = ""
    """The key of the explorer's row that a click opens."""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    tone: str = "accent"


class _Axis:
    """Maps values to coordinates, over a range that is widened to round tick values."""

    def __init__(self, values: Iterable[float], start: int, end: int) -> None:
        known = list(values) or [0]
        low, high = min(known), max(known)
        span = (high - low) or abs(high) or 1
        power = 10 ** math.floor(math.log10(span / 6))
        step: float = next(each * power for each in (1, 2, 5, 10) if span / (each * power) <= 6)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        self.ticks = [count * step for count in range(first, last + 1)]
        self._start, self._scale = start, (end - start) / (self.ticks[-1] - self.ticks[0])

    def __call__(self, value: float) -> float:
        return round(self._start + (value - self.ticks[0]) * self._scale, 2)


def bars(marks: Sequence[Mark], x_label: str, y_label: str, width: float = 1) -> Markup:
    """Each bar starts at its mark's x, and is `width` wide."""
    x = _Axis((mark.x + side for mark in marks for side in (0, width)), _LEFT, _RIGHT)
    y = _Axis([0, *(mark.y for mark in marks)], _BOTTOM, _TOP)
    across = x(width) - x(0)
    size = f'width="{across - 1 if across > 4 else max(across, 0.3):.2f}"'
    shapes = [
        _mark(
            "rect",
            f'x="{x(mark.x)}" y="{y(max(mark.y, 0))}" {size} height="{abs(y(mark.y) - y(0)):.2f}"',
            mark,
        )
        for mark in marks
    ]
    return _plot(x, y, x_label, y_label, shapes)


def scatter(
    marks: Sequence[Mark], x_label: str, y_label: str, x_covers: Sequence[float] = (0, 1)
) -> Markup:
    x = _Axis([*x_covers, *(mark.x for mark in marks)], _LEFT, _RIGHT)
    y = _Axis([0, *(mark.y for mark in marks)], _BOTTOM, _TOP)
    return _plot(x, y, x_label, y_label, [_dot(x, y, mark, 3) for mark in marks])


def lines(
    series: Sequence[Series], x_label: str, y_label: str, marks: Sequence[Mark] = ()
) -> Markup:
    points = [point for each in series for point in each.points] + [(m.x, m.y) for m in marks]
    x = _Axis((point[0] for point in points), _LEFT, _RIGHT)
    y = _Axis((point[1] for point in points), _BOTTOM, _TOP)
    shapes = [
        Markup('<polyline class="{}" points="{}"/>').format(
            each.tone, " ".join(f"{x(across)},{y(up)}" for across, up in each.points)
        )
        for each in series
    ]
    keys = [Markup('<i class="line {}"></i>{}').format(each.tone, each.name) for each in series]
    keys += [Markup('<i class="{}"></i>{}').format(mark.tone, mark.tip) for mark in marks]
    legend = Markup().join(Markup("<span>{}</span>").format(key) for key in keys)
    plot = _plot(x, y, x_label, y_label, shapes + [_dot(x, y, mark, 5) for mark in marks])
    return plot + Markup('<div class="legend">{}</div>').format(legend)


def _dot(x: _Axis, y: _Axis, mark: Mark, radius: int) -> Markup:
    return _mark("circle", f'cx="{x(mark.x)}" cy="{y(mark.y)}" r="{radius}"', mark)


def _mark(shape: str, geometry: str, mark: Mark) -> Markup:
    key = Markup(' data-key="{}"').format(mark.key) if mark.key else ""
    return Markup('<{0} class="{1}" {2}{3}><title>{4}</title></{0}>').format(
        shape, mark.tone, Markup(geometry), key, mark.tip
    )


def _plot(x: _Axis, y: _Axis, x_label: str, y_label: str, shapes: list[Markup]) -> Markup:
    ticks = "".join(
        f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(tick)}" y2="{y(tick)}"/>'
        f'<text x="{_LEFT - 7}" y="{y(tick) + 4}" text-anchor="end">{_tick_label(tick)}</text>'
        for tick in y.ticks
    ) + "".join(
        f'<text x="{x(tick)}" y="{_BOTTOM + 17}" text-anchor="middle">{_tick_label(tick)}</text>'
        for tick in x.ticks
    )
    across = f'x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}"'
    upward = f'transform="translate(11 {(_TOP + _BOTTOM) / 2}) rotate(-90)"'
    return Markup(
        f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{{1}} by {{0}}">{ticks}<text {across} text-anchor="middle">{{0}}</text>'
        f'<text {upward} text-anchor="middle">{{1}}</text>{{2}}</svg>'
    ).format(x_label, y_label, Markup().join(shapes))


def _tick_label(tick: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(tick) >= size:
            return f"{tick / size:g}{suffix}"
    return f"{tick:g}"

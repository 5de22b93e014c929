"""Numbers with their units, and dimensions, however they are written."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache

import msgspec

from qd_middleware.text.language import Language

_UNIT_NAMES = """
    in inch inches " ” '' zoll pulgada pulgadas pouce pouces дюйм дюйма дюймов
    ft foot feet ' ’
    yd yds yard yards
    mm millimeter millimeters millimetre millimetres milímetros millimètres мм
    cm centimeter centimeters centimetre centimetres zentimeter centímetros centimètres см
    m meter meters metre metres metro metros mètre mètres м метр метра метров
    ml milliliter milliliters millilitre millilitres мл
    l liter liters litre litres litro litros л литр литра литров
    gal gals gallon gallons
    qt quart quarts
    oz ounce ounces
    lb lbs pound pounds
    mg milligram milligrams мг
    g gram grams gramm gramos grammes г грамм
    kg kilo kilos kilogram kilograms kilogramm кг
    v volt volts voltios вольт
    w watt watts vatios вт ватт
    kw kilowatt kilowatts квт
    amp amps ampere amperes
    ah
    mah
    hp horsepower
    btu btus
    psi
    ga gauge
    ton tons
    pk pack packs
    pc pcs piece pieces stück piezas pièces шт
    mb megabyte megabytes мб
    gb gigabyte gigabytes гб
    tb terabyte terabytes тб
    hz hertz
    cc
"""
UNITS = {name: line.split()[0] for line in _UNIT_NAMES.split("\n") for name in line.split()}
"""Each way of writing a unit, and the usual one."""

_VULGAR = {"½": "1/2", "¼": "1/4", "¾": "3/4", "⅛": "1/8", "⅜": "3/8", "⅝": "5/8"}
_DIGITS = (
    rf"(?:[0-9]{{1,3}}[- ])?[0-9]{{1,2}}/[1-9][0-9]?|[0-9]{{0,3}}[{''.join(_VULGAR)}]"
    r"|[0-9]{1,3}(?:,[0-9]{3}){1,3}|[0-9]{0,6}\.[0-9]{1,4}|[0-9]{1,6}(?:,[0-9]{1,2})?"
)
_TIMES = re.compile(r" ?[x×*] ?| by ")
_MOST_DIMENSIONS = 3


class Quantity(msgspec.Struct, frozen=True):
    start: int
    end: int
    values: tuple[Fraction, ...]
    units: tuple[str | None, ...]

    @property
    def key(self) -> str:
        """Equal for the ways of writing it. Dimensions often go without their units."""
        values = "x".join(map(str, self.values))
        return f"#{values}" if len(self.values) > 1 else f"#{values}{self.units[0]}"

    def agrees_with(self, other: "Quantity") -> bool:
        pairs = zip(self.units, other.units, strict=False)
        return self.key == other.key and all(a == b or not (a and b) for a, b in pairs)


def quantities(text: str, language: Language, parts: bool = False) -> Iterator[Quantity]:
    """Those in a lower-case text. With `parts`, "2 in. x 4 in." also gives "2 in." and "4 in."."""
    measure, place = _measure(language), 0
    while first := _opening(language).search(text, place):
        chain = [first]
        while len(chain) < _MOST_DIMENSIONS and (times := _TIMES.match(text, chain[-1].end())):
            if not (following := measure.match(text, times.end())):
                break
            chain.append(following)
        place, size = chain[-1].end(), len(chain)
        if text[place : place + 1].isalnum() and text[place - 1] != ".":
            continue
        spans = [(a, b) for a in range(size) for b in range(a + 1, size + 1)]
        for a, b in spans if parts else [(0, size)]:
            if b - a > 1 or chain[a]["unit"]:
                yield _quantity(chain[a:b], language.numbers)


def _quantity(chain: list[re.Match[str]], numbers: Mapping[str, float]) -> Quantity:
    values = tuple(Fraction(numbers.get(m["number"]) or _value(m["number"])) for m in chain)
    units = [UNITS.get(each["unit"]) for each in chain]
    # In "2 x 4 cm", the last unit is that of both.
    shared = units if any(units[:-1]) else units[-1:] * len(units)
    return Quantity(chain[0].start(), chain[-1].end(), values, tuple(shared))


def _value(written: str) -> Fraction:
    if written[-1] in _VULGAR:
        written = f"{written[:-1]} {_VULGAR[written[-1]]}"
    written = re.sub(r",(?=\d{3})", "", written).replace(",", ".")
    return sum(map(Fraction, written.replace("-", " ").split()), Fraction())


@cache
def _measure(language: Language) -> re.Pattern[str]:
    units = "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True)))
    spelled = "".join(rf"|{word}\b" for word in language.numbers)
    return re.compile(
        rf"(?P<number>(?:{_DIGITS})(?![\d/]|[.,]\d){spelled})"
        rf"(?:[- ]?(?P<unit>{units})(?:(?=x ?\d)|(?!\w|-\d))\.?)?"
    )


@cache
def _opening(language: Language) -> re.Pattern[str]:
    """A number inside an identifier, as in "XR-20V", begins no quantity."""
    return re.compile(rf"(?<![\w/.,#])(?<!\w-){_measure(language).pattern}")

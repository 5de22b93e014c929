"""A search's `sort`, and the part that scores play in it."""

from typing import Any, Self

import msgspec

from qd_middleware.dsl.bodies import listed
from qd_middleware.util.json_types import Json

_DESCENDING: tuple[Any, ...] = ({}, "desc", "DESC", {"order": "desc"}, {"order": "DESC"})
_BY_SCORE = ("_score", *({"_score": order} for order in _DESCENDING))


class Sorting(msgspec.Struct, frozen=True):
    by_score: bool = True
    """Whether descending `_score` is one of the keys."""
    tiers: tuple[Any, ...] = ()
    """The keys before the score, such as being in stock. Like boosts, they stay in force."""
    tie_breakers: tuple[Any, ...] = ()

    @classmethod
    def of(cls, body: Json, parameters: dict[str, str]) -> Self:
        keys = listed(body.get("sort", []))
        if "sort" in parameters:  # The engines put these after the body's.
            keys = [*keys, *map(_as_in_a_body, parameters["sort"].split(","))]
        for place, key in enumerate(keys):
            if key in _BY_SCORE:
                return cls(True, tuple(keys[:place]), tuple(keys[place + 1 :]))
        return cls(by_score=not keys)

    @property
    def for_the_pool(self) -> Json:
        """Options that make a side request break ties as the caller's own search does."""
        return {"sort": ["_score", *self.tie_breakers]} if self.tie_breakers else {}


def _as_in_a_body(key: str) -> Any:
    field, colon, order = key.rpartition(":")
    return {field: order} if colon else key

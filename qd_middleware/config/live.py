"""The `[live]` table of qd.toml: shadow mode, the A/B split, the decision log and the console."""

import re
from typing import Annotated

import msgspec


class LiveSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    shadow: bool = False
    """Decide and log, but leave every reply as the cluster sent it."""
    split_header: str | None = None
    """A request header, such as a user's id, whose value picks the arm of an A/B test."""
    split_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5
    """The share of values in the treatment arm. Raising it moves nobody out of that arm."""
    split_salt: str = ""
    """Hashed with the header's value. Change it to reassign the arms for a new test."""
    log: str | None = None
    """The path of the decision log, which has a line for each search and holds what users typed."""
    log_bodies: bool = True
    """Whether the log holds each whole search, filters included, for `qd replay`."""
    recent_queries: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 50
    """How many hard queries the console lists. With 0, none is kept."""
    console_hosts: tuple[str, ...] = ()
    """Host names under which other machines may open the console. By default none may."""

    def __post_init__(self) -> None:
        if self.split_header is None:
            return
        if not re.fullmatch(r"[\w.-]+", self.split_header, re.ASCII):
            raise ValueError('split_header must be a header\'s name, such as "X-User-Id"')
        if self.shadow:
            raise ValueError("shadow changes no reply, so it cannot be split. Choose one")

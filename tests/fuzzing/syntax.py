"""Query syntax: any text is read or declined, and its words stand where they are said to."""

import json
from itertools import pairwise

from qd_middleware.dsl.syntax import Role, Syntax, wording
from qd_middleware.http.messages import Request
from tests.fuzzing.searches import check_search

SEEDS = [
    text.encode()
    for text in (
        'High-speed "desk fan" XR-2040 C++ “café” 27',
        '+desk "ceiling fan"~2 -(a OR (b c))^2 NOT loud && !big',
        "status:(new OR used) price:[1 TO 5} title : fa* /a\\/b/ desk~1 >3",
        'desk + fan | well-made -"very loud" İ\\ x',
    )
]


def check(data):
    text = data.decode(errors="ignore")
    for syntax in Syntax:
        read = wording(text, syntax)
        assert all(first.end <= second.start for first, second in pairwise(read.terms))
        for word in read.words(Role.LOOSE, Role.JOINED):
            assert text[word.start : word.end].lower() == word.text
    for kind in ("multi_match", "simple_query_string", "query_string"):
        body = json.dumps({"query": {kind: {"query": text, "fields": ["title"]}}}).encode()
        check_search(Request("POST", "/a/_search", (("Content-Type", "application/json"),), body))

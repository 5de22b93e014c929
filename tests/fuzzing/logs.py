"""Logs: any file gives entries that can be sent and stored, or an error for the user."""

import tempfile
from pathlib import Path

import msgspec

from qd_middleware.replay.entries import LoggedSearch
from qd_middleware.replay.log import read_log
from qd_middleware.util.errors import QdError
from tests.replay.test_logs import FORMATS, access_log, hex_escaped, source

SEEDS = [
    text.encode()
    for text in (
        *(written("solar panel") for written in FORMATS.values()),
        access_log("POST /a/_msearch", hex_escaped(f'{{"index":["x"]}}\n{source()}\n')),
        access_log("GET /a/_search?q=solar+panel&size=3"),
        '{"query": "solar panel", "count": 1200}\n{"user_query": "a", "query_id": 1}',
        '{"action_name":"click","query_id":1,"event_attributes":{"object":{"object_id":7}}}',
        '{"requests":[{"id":"q","request":{"query":{"match":{"a":"b"}}},"ratings":[]}]}',
        '["solar panel", {"query": "wind"}]',
        'Search term,Total unique searches\n"solar, panel","1,200"',
        "  12 solar panel\n   3 wind",
    )
]

_FOLDER = tempfile.TemporaryDirectory()


def check(data):
    path = Path(_FOLDER.name, "log")
    path.write_bytes(data)
    try:
        entries = list(read_log(path))
    except QdError:
        return
    msgspec.json.encode(entries)
    for entry in entries:
        if isinstance(entry, LoggedSearch):
            assert entry.count >= 0
            assert entry.text is None or isinstance(entry.text, str)

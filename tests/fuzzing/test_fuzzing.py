"""The fuzzer's checks, on its seeds and on the inputs with which it found faults."""

import pytest

from tests.fuzzing import batches, framing, logs, syntax

FOUND = {framing: [], syntax: [], batches: [], logs: []}


@pytest.mark.parametrize("parser", FOUND, ids=lambda parser: parser.__name__)
def test_a_parser_passes_its_checks(parser):
    for data in (*parser.SEEDS, *FOUND[parser]):
        parser.check(data)

"""The fuzzer's checks on its seeds. Add to those any input with which it finds a fault."""

import pytest

from tests.fuzzing import batches, framing, logs, syntax


@pytest.mark.parametrize("parser", [framing, syntax, batches, logs], ids=lambda each: each.__name__)
def test_a_parser_passes_its_checks(parser):
    for data in parser.SEEDS:
        parser.check(data)

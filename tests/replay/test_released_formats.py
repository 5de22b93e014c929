"""What release 0.1.0 left unfinished can still be resumed."""

import hashlib
from pathlib import Path

import msgspec

from qd_middleware.config.settings import Settings
from qd_middleware.replay.outcome import Outcome
from qd_middleware.replay.run_key import _described, run_key
from qd_middleware.replay.sender import SendOptions


def test_default_settings_name_the_checkpoint_that_they_did():
    described = _described(Settings("state").naming("docs"))
    assert hashlib.sha256(described.encode()).hexdigest().startswith("778376268ee0f7b1")


def test_the_rest_of_the_key_is_worded_as_it_was():
    key = run_key(Settings(), SendOptions("always", id_field="sku", concurrency=9), [Path("/a")])
    assert key.endswith("Asking(mode='always', template=None, id_field='sku'), [PosixPath('/a')])")


def test_a_new_setting_names_another_checkpoint():
    settings = Settings().naming("docs")
    assert _described(settings.with_every_index(search_fields=("a",))) != _described(settings)


def test_a_stored_outcome_with_a_relaxation_is_read():
    stored = b"""{"decision": {"text": "red fna", "route": ["spelling", "relaxation"],
        "reason": "few_hits", "plan": {"text": "red fan",
        "relaxation": {"minimum": 1, "lift": 0.0, "kept": []}}}}"""
    decision = msgspec.json.decode(stored, type=Outcome).decision
    assert (decision.query, decision.reason) == ("red fan", "few_hits")

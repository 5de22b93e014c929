"""What must hold of any search that the fuzzer writes."""

import json

from qd_middleware.dsl.abstention import Abstention
from qd_middleware.dsl.plan import Pin, Plan, Relaxation
from tests.dsl.reading import read


def check_search(request):
    """It is declined, or it can be rewritten as JSON. Returns it rewritten, or None."""
    search = read(request)
    if isinstance(search, Abstention):
        return None
    text = search.query_text
    assert search.key and search.envelope.scope and search.weight > 0
    assert all(word.end <= len(text.text) for word in text.loose_words)
    assert all(term in text.wording.terms for term in text.respellable)
    dropped = tuple(word.text for word in text.loose_words[:1])
    pins = () if search.unranked else (Pin(None, "1", 2.0), Pin("a", "2", 1.0))
    planned = search.under(Plan("desk fan", Relaxation(dropped, lift=1.0), pins))
    assert "query" in json.loads(planned.request().body)
    return planned

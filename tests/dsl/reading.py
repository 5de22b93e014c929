from qd_middleware.dsl.abstention import Abstention, Unreadable
from qd_middleware.dsl.envelope import open_envelope
from qd_middleware.dsl.reader import find_text


def read(request):
    """The search in a request, or the reason that it holds none."""
    try:
        return find_text(open_envelope(request))
    except Unreadable as unreadable:
        return Abstention(unreadable.reason)

"""Which credentials side requests can use again."""

from qd_middleware.http.messages import Headers, header

_REUSABLE_SCHEMES = ("basic", "apikey", "bearer", "token")


def are_single_use(headers: Headers) -> bool:
    """True of a signature, a Kerberos ticket, a digest and any scheme that is not known."""
    scheme, _, token = (header(headers, "authorization") or "").strip().partition(" ")
    return bool(token) and scheme.lower() not in _REUSABLE_SCHEMES

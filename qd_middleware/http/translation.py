"""Header translation that lets Elastic's own clients talk to OpenSearch.

Those clients send vendor media types, to which OpenSearch answers 406, and refuse a reply that
lacks the product header. Elasticsearch accepts plain types too, so this suits both engines.
"""

import re

from qd_middleware.http.messages import Headers, header

_VENDOR = re.compile(r"vnd\.elasticsearch\+|\s*;\s*compatible-with=\d+", re.IGNORECASE)


def with_plain_media_types(headers: Headers) -> Headers:
    return tuple(
        (name, _VENDOR.sub("", value) if name.lower() in ("accept", "content-type") else value)
        for name, value in headers
    )


def with_product_header(headers: Headers) -> Headers:
    if header(headers, "x-elastic-product"):
        return headers
    return (*headers, ("X-Elastic-Product", "Elasticsearch"))

"""Loading a certificate and its key, for either side of a connection."""

import ssl
from pathlib import Path

from qd_middleware.util.errors import QdError


def load_certificate(context: ssl.SSLContext, cert_file: str | None, key_file: str | None) -> None:
    if not cert_file:
        raise QdError(f"{key_file}: a key file was given without a certificate. Set `cert_file`.")
    names = [name for name in (cert_file, key_file) if name]
    files = [Path(name).expanduser() for name in names]
    place = " and ".join(names)
    try:
        # The empty password stops OpenSSL from prompting for one.
        context.load_cert_chain(files[0], files[-1], password="")
    except ssl.SSLError as error:
        raise QdError(
            f"{place}: not a certificate with its own key. Give both in PEM form, unencrypted."
        ) from error
    except OSError as error:
        raise QdError(f"{place}: cannot read the certificate or key: {error.strerror}.") from error

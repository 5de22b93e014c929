"""The errors that users are meant to see."""

from qd_middleware.util.reasons import Reason


class QdError(Exception):
    """A problem that the user can fix. The message is one line: place, cause and way out."""


class ClusterUnreachable(QdError):
    """No node answered, or the connection broke before the reply was whole."""


class ClusterTimeout(ClusterUnreachable):
    """A node took the request and did not answer in time."""


class GiveUp(QdError):
    """Prediction or rescue cannot go on, so the original query answers."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason

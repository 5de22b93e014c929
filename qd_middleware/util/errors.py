"""The errors that users are meant to see."""


class QdError(Exception):
    """A problem that the user can fix. The message is one line: place, cause and way out."""


class ClusterUnreachable(QdError):
    """No node answered, or the connection broke before the reply was whole."""


class ClusterTimeout(ClusterUnreachable):
    """A node took the request and did not answer in time."""


class GiveUp(QdError):
    """Prediction or rescue cannot go on, so the original query answers.

    The message goes into `X-QD-Reason`: a short fixed code, never text from a query or document.
    """

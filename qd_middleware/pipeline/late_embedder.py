"""Trying an embedder that failed to load again, until it joins the running pipeline."""

import asyncio
import logging
import threading
from concurrent.futures import Future
from contextlib import suppress

from qd_middleware.cache.store import Store
from qd_middleware.config.embedder import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.pipeline.reading import Reader
from qd_middleware.util.errors import QdError

_log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 2, 300


async def adopt_embedder(reader: Reader, store: Store, notices: list[str], notice: str) -> None:
    """Runs until it is cancelled. Once the embedder works, `notice` leaves `notices`."""
    embedder, wait = None, _FIRST_WAIT
    while embedder is None:
        await asyncio.sleep(wait)
        wait = min(2 * wait, _LONGEST_WAIT)
        with suppress(QdError):
            embedder = await _loaded(reader.settings.embedder)
    reader.vectors = vectors = Vectors(embedder, store)
    notices.remove(notice)
    _log.info("The embedder has loaded, so `semantic` is in use.")
    try:
        await asyncio.Event().wait()
    finally:
        await vectors.close()


def _loaded(settings: EmbedderSettings) -> asyncio.Future[Embedder]:
    """On a daemon thread, because an exit would wait for a pool's thread that a hub holds up."""
    result: Future[Embedder] = Future()
    result.set_running_or_notify_cancel()

    def load() -> None:
        try:
            result.set_result(Embedder(settings))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=load, name="qd-embedder", daemon=True).start()
    return asyncio.wrap_future(result)

"""`qd demo`."""

from qd_middleware.cli import options
from qd_middleware.cli.options import load_settings


def demo(
    collection: options.CollectionName = None,
    split: options.Split = "test",
    config: options.Config = None,
    state: options.State = None,
) -> None:
    """Start a local engine and the proxy on a sample or a collection, and show some rescues."""
    from qd_middleware.local.demo import run_demo
    from qd_middleware.util.processes import until_interrupted

    settings = load_settings(config, state)
    with until_interrupted():
        run_demo(settings, collection, split)

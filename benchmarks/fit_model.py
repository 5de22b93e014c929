"""Fit the model that ships, on all the collections, and write it into the package."""

from pathlib import Path

import msgspec

import qd_middleware
from benchmarks.bench import Trainer, bench, parser
from qd_middleware.util.files import write_atomically


def main() -> None:
    with bench(parser(__doc__).parse_args()) as prepared:
        model = Trainer(prepared).model()
    path = Path(qd_middleware.__file__).parent / "data" / "model.json"
    write_atomically(path, msgspec.json.format(msgspec.json.encode(model), indent=0) + b"\n")
    print(f"{model.about} Wrote {path}.")


if __name__ == "__main__":
    main()

"""Fuzz one parser: `python -m tests.fuzzing PARSER FOLDER [libFuzzer's options]`.

It needs the `fuzz` extra. FOLDER keeps the corpus, and the shortest input for each place that
failed. A failure does not end the run.
"""

import importlib
import sys
import traceback
from pathlib import Path

import atheris


def main(parser: str, folder: str, *options: str) -> None:
    with atheris.instrument_imports(include=["qd_middleware"]):
        target = importlib.import_module(f"tests.fuzzing.{parser}")
    corpus, failures = Path(folder, parser, "corpus"), Path(folder, parser, "failures")
    for each in (corpus, failures):
        each.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)

    def check(data: bytes) -> None:
        try:
            target.check(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            path = failures / f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)

    defaults = ["-max_total_time=600", "-timeout=30", f"-artifact_prefix={failures}/"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *options], check)
    atheris.Fuzz()


main(*sys.argv[1:])

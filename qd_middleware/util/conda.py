"""Installing programs and models from conda-forge, once, with no conda on the machine."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from qd_middleware.util.errors import QdError

# This marker file is written last, so that an interrupted install never counts as complete.
_COMPLETE = ".qd-complete-v1"


def packages_folder() -> Path:
    if chosen := os.environ.get("QD_PACKAGES"):
        return Path(chosen).expanduser().absolute()
    # Root runs the engine as an unprivileged user, who cannot read root's home.
    if os.geteuid() == 0:
        return platformdirs.site_cache_path("qd-middleware")
    return platformdirs.user_cache_path("qd-middleware")


def installed(name: str) -> Path | None:
    """The folder of an environment, if it is already installed. Never downloads."""
    prefix = packages_folder() / name
    return prefix if (prefix / _COMPLETE).exists() else None


def install(name: str, *specs: str, dependencies: bool = True) -> Path:
    """The folder of the environment `name`, after installing `specs` into it if need be.

    Without `dependencies`, only the named packages are unpacked, and the files of a pure Python
    package are under `site-packages`. Several processes may call this at once.
    """
    if prefix := installed(name):
        return prefix
    prefix = packages_folder() / name
    try:
        if not prefix.parent.exists():
            prefix.parent.mkdir(parents=True, exist_ok=True)
            prefix.parent.chmod(0o755)
        with FileLock(prefix.with_name(f"{name}.lock")):
            if not installed(name):
                _install_in_child(prefix, specs, dependencies)
    except OSError as error:
        raise QdError(
            f"Cannot install into {prefix}: {error.strerror}. Set QD_PACKAGES to another folder."
        ) from error
    return prefix


def _install_in_child(prefix: Path, specs: tuple[str, ...], dependencies: bool) -> None:
    """Install in a child process, to keep the solver's memory and threads out of this one."""
    print(f"Installing {', '.join(specs)} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    depth = "all" if dependencies else "named"
    command = [sys.executable, "-P", "-m", __name__, str(prefix), depth, *specs]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, umask=0o022)
    if not (prefix / _COMPLETE).exists():
        cause = " ".join(child.stdout.split())[:300] or f"exit status {child.returncode}"
        raise QdError(
            f"Cannot install {', '.join(specs)} from conda-forge: {cause}. "
            f"Without a network, copy the folder {prefix.name} from another machine to {prefix}."
        )


async def _download(prefix: Path, specs: list[str], dependencies: bool) -> None:
    import rattler

    downloads = prefix / ".downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "repodata", show_progress=True)
    if dependencies:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=machine)
        await rattler.install(records, prefix, cache_dir=downloads / "packages")
    else:
        from rattler.package_streaming import download_and_extract

        for spec in specs:
            platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]
            found = await gateway.query(["conda-forge"], platforms, [spec], recursive=False)
            builds = [record for records in found for record in records]
            if not builds:
                raise LookupError(f"no package matches {spec}")
            newest = max(builds, key=lambda record: (record.version, record.build_number))
            await download_and_extract(rattler.Client(), newest.url, prefix, newest.sha256)
    shutil.rmtree(downloads, ignore_errors=True)


if __name__ == "__main__":
    try:
        asyncio.run(_download(Path(sys.argv[1]), sys.argv[3:], sys.argv[2] == "all"))
    except KeyboardInterrupt:
        print("interrupted")
    except Exception as error:  # The installer's errors share no base class.
        print(error)
    else:
        (Path(sys.argv[1]) / _COMPLETE).touch()

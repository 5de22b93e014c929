# Sourced by the scripts beside it: makes .venv, and keeps it in step with pyproject.toml.
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

create_environment() {
    for python in ${PYTHON:-} python3 python3.13 python3.12 python3.11 ''; do
        if [ -z "$python" ]; then
            echo "qd needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
            exit 1
        fi
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -m venv --clear "$venv" || {
        echo "Cannot make $venv. On Debian or Ubuntu, install python3-venv." >&2
        exit 1
    }
}

# prepare [EXTRA]: install the project, with that extra, unless that has been done.
prepare() {
    stamp=$venv/.installed${1:+-$1}
    wanted="$root $(cksum <"$root/pyproject.toml")"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || create_environment
    echo "Installing into $venv. The first time takes a minute or two." >&2
    "$venv/bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2
    echo "$wanted" | tee "$venv/.installed" >"$stamp"
}

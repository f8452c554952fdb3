#!/bin/sh
# Double-click on macOS, or run on Linux. This fetches uv, which runs launch.py with a Python.
script=$(dirname "$0")/launch.py
export NAPARI_PUPIL_HOME="${NAPARI_PUPIL_HOME:-$HOME/.napari-pupil}"
export UV_UNMANAGED_INSTALL="$NAPARI_PUPIL_HOME/uv"
export UV_CACHE_DIR="$NAPARI_PUPIL_HOME/cache"
export UV_PYTHON_INSTALL_DIR="$NAPARI_PUPIL_HOME/python"
# Trust the system's certificates, as a hospital's proxy requires. Older uvs use the second name.
export UV_SYSTEM_CERTS=true UV_NATIVE_TLS=true
export PATH="$UV_UNMANAGED_INSTALL:$PATH"

fail() {
    printf '%s\nPress Return to close. ' "$1"
    read -r _
    exit 1
}

[ -f "$script" ] || fail "Unpack the whole download, and leave this launcher in its folder."
if ! command -v uv >/dev/null; then
    echo "Fetching uv, which installs Python and napari-pupil."
    { installer=$(curl -LsSf https://astral.sh/uv/install.sh) && echo "$installer" | sh; } ||
        fail "uv could not be fetched. The cause is above."
fi
# ONNX Runtime has no build for Python 3.14 on Intel Macs.
uv run --no-project --python ">=3.11,<3.14" "$script" "$@" ||
    fail "napari-pupil stopped. The cause is above."

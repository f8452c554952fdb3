#!/bin/sh
# Make sure that Qt, OpenGL and any packages named as arguments are there, on Debian and Ubuntu.
set -eu
[ "$(uname)" = Linux ] || exit 0

wanted="libgl1-mesa-dri libglx-mesa0 libegl1 libgl1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4
libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 libxcb-image0 libxcb-render-util0 libxcb-randr0
libx11-xcb1 libdbus-1-3 libfontconfig1 libglib2.0-0 fonts-dejavu-core $*"

if ! command -v dpkg-query >/dev/null; then
    echo "If the viewer does not start, install your system's equivalents of:" $wanted >&2
    exit 0
fi

missing=""
for package in $wanted; do
    # Newer releases add t64 to some names.
    dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null |
        grep -q "ok installed" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" != 0 ]; then
    echo "Some system packages are missing. Run this, then try again:" >&2
    echo "    sudo apt-get install$missing" >&2
    exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing

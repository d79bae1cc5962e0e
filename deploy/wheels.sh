#!/bin/sh
# Gathers all that a station needs into a folder, for installing with no network.
# Usage: [EXTRAS=opcua,archive] deploy/wheels.sh FOLDER [x86_64|aarch64] [PYTHON_VERSION]
set -eu

folder=${1:?usage: deploy/wheels.sh FOLDER [x86_64|aarch64] [PYTHON_VERSION]}
machine=${2:-$(uname -m)}
python=${PYTHON:-python3}
version=${3:-$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')}
source=$(cd "$(dirname "$0")/.." && pwd)

mkdir -p "$folder"
rm -f "$folder"/fluxglow-*.whl
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$folder" "$source"

# pip does not count an older glibc's wheels in by itself. Debian 12 has 2.36.
set -- --platform "manylinux2014_$machine"
for glibc in $(seq 17 36); do set -- "$@" --platform "manylinux_2_${glibc}_$machine"; done
"$python" -m pip download --quiet --only-binary :all: --python-version "$version" "$@" \
    --constraint "$source/constraints.txt" --dest "$folder" "$(ls "$folder"/fluxglow-*.whl)${EXTRAS:+[$EXTRAS]}"
echo "${EXTRAS:-}" >"$folder/extras"
echo "The wheels for $machine and Python $version are in $folder."

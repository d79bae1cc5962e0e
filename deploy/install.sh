#!/bin/sh
# Installs or upgrades fluxglow. Safe to run again: it never changes a configuration or a record.
# Usage: [EXTRAS=opcua,archive] deploy/install.sh [--wheels FOLDER] [--root FOLDER] [STATION...]
set -eu
umask 022

fail() { echo "install.sh: $*" >&2; exit 2; }

wheels='' root=''
while [ $# -gt 0 ]; do
    case $1 in
        --wheels) wheels=${2:?needs a folder}; shift 2 ;;
        --root) root=$(realpath -m "${2:?needs a folder}"); shift 2 ;;
        -*) fail "usage: deploy/install.sh [--wheels FOLDER] [--root FOLDER] [STATION...]" ;;
        *) break ;;
    esac
done
for station; do
    case $station in ''|[._-]*|*[!A-Za-z0-9._-]*) fail "$station: use letters, digits, '.', '_' and '-'" ;; esac
done
source=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run it as root, or try it out with --root FOLDER"
"$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "it needs Python 3.11 or later with venv; on Debian: apt-get install python3-venv"
"$python" -c 'import sqlite3, sys; sys.exit(sqlite3.sqlite_version_info < (3, 35))' ||
    fail "it needs a Python with SQLite 3.35 or later; name another in PYTHON"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ -z "$wheels" ]; then
    wheels=$scratch/wheels
    "$python" -m venv "$scratch/tools"
    PYTHON=$scratch/tools/bin/python "$source/deploy/wheels.sh" "$wheels"
fi
ls "$wheels"/fluxglow-*.whl >/dev/null 2>&1 || fail "$wheels has no fluxglow wheel; fill it with deploy/wheels.sh"

# Each release has an environment of its own, so a failed upgrade leaves the running one whole.
home=$root/opt/fluxglow
extras=$(cat "$wheels/extras" 2>/dev/null || true)
release=releases/$({ cat "$wheels"/fluxglow-*.whl "$source/constraints.txt"; echo "$extras"; } | sha256sum | cut -c1-12)
if [ ! -e "$home/$release/.complete" ]; then
    echo "Installing $home/$release"
    "$python" -m venv --clear "$home/$release"
    "$home/$release/bin/pip" install --quiet --isolated --no-index --find-links "$wheels" \
        --constraint "$source/constraints.txt" "$(ls "$wheels"/fluxglow-*.whl)${extras:+[$extras]}"
    "$home/$release/bin/fluxglow" run --help >/dev/null
    touch "$home/$release/.complete"
fi

install -D -m 644 "$source/systemd/fluxglow@.service" "$root/etc/systemd/system/fluxglow@.service"
install -D -m 644 "$source/systemd/fluxglow.sysusers" "$root/etc/sysusers.d/fluxglow.conf"
install -D -m 644 -t "$home/examples" "$source"/deploy/examples/* "$source/deploy/mosquitto.acl"
install -D -m 644 -t "$home/examples/monitoring" "$source"/deploy/monitoring/*
rule=$root/etc/udev/rules.d/70-fluxglow-camera.rules
# A rule that the site has edited is kept. The first release's, which names the 6D alone, is replaced.
if [ ! -e "$rule" ] || sha256sum "$rule" | grep -q ^e9d74ccf225ca87d; then
    install -D -m 644 "$source/deploy/70-fluxglow-camera.rules" "$rule"
fi
mkdir -p "$root/etc/fluxglow/models" "$root/etc/fluxglow/recipes" "$root/usr/local/bin"

owner=$(id -u) group=$(id -g)
if [ "$owner" = 0 ]; then
    systemd-sysusers ${root:+--root "$root"} "$root/etc/sysusers.d/fluxglow.conf"
    owner=$(awk -F: '$1 == "fluxglow" { print $3 }' "$root/etc/passwd")
    group=$(awk -F: '$1 == "fluxglow" { print $4 }' "$root/etc/passwd")
fi
for station; do
    state=$root/var/lib/fluxglow/$station inbox=$root/var/spool/fluxglow/$station
    [ -e "$state" ] || install -d -m 750 -o "$owner" -g "$group" "$state"
    [ -e "$inbox" ] || install -d -m 2770 -o "$owner" -g "$group" "$inbox"
done

previous=$(readlink "$home/current" || true)
ln -sfn "$release" "$home/next"
mv -T "$home/next" "$home/current"
ln -sfn ../../../opt/fluxglow/current/bin/fluxglow "$root/usr/local/bin/fluxglow"

if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    # A folder station in a container has no udev.
    if [ -S /run/udev/control ]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb
    fi
    [ "$previous" = "$release" ] || systemctl try-restart 'fluxglow@*.service'
fi
echo "fluxglow $("$home/current/bin/fluxglow" --version) is installed; the examples are in $home/examples."
for station; do
    echo "Next: write /etc/fluxglow/$station.toml, then run"
    echo "  sudo -u fluxglow fluxglow check --config /etc/fluxglow/$station.toml"
    echo "  sudo systemctl enable --now fluxglow@$station"
done

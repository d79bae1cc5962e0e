#!/bin/sh
# Unpacks Debian's Python for aarch64, which `make test-arm` runs under qemu-user.
# Usage: tests/emulated/arm.sh FOLDER
set -eu

root=$(realpath -m "$1")/root
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Created-By: Packages' | head -n 1)
rm -rf "$root.partial"
mkdir -p "$root.partial"
mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu --include=python3,libstdc++6 \
    bookworm "$root.partial" "${mirror:?this host has no Debian mirror; run apt-get update}"
# qemu-user shows the host's processor in /proc/cpuinfo, on which onnxruntime crashes. It looks here first.
mkdir -p "$root.partial/proc"
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
    printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
done >"$root.partial/proc/cpuinfo"
mv "$root.partial" "$root"

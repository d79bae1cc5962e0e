#!/bin/sh
# Builds the Debian machine that `make test-vm` boots. It needs root, and takes packages from this host's mirror.
# Usage: PYTHON=.venv/bin/python tests/emulated/image.sh FOLDER RELEASED_COMMIT
set -eu

out=$(realpath -m "$1")
released=$2
root=$out/root
PYTHON=$(realpath -s "$PYTHON")
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Created-By: Packages' | head -n 1)
rm -rf "$root"
mkdir -p "$out"

mmdebstrap --quiet --variant=apt --aptopt='Acquire::Languages "none"' \
    --include=systemd-sysv,udev,dbus,sudo,iproute2,python3-venv,qemu-guest-agent,linux-image-amd64,tiny-initramfs \
    bookworm "$root" "${mirror:?this host has no Debian mirror; run apt-get update}"

chroot "$root" mktirfs -m no -M no --include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4 -o /initrd \
    "$(ls "$root/lib/modules")"
cp "$root"/boot/vmlinuz-* "$out/kernel"
mv "$root/initrd" "$out/initrd"

echo station >"$root/etc/hostname"
echo "127.0.0.1 localhost station" >"$root/etc/hosts"
cat >"$root/etc/fstab" <<END
/dev/vda / ext4 defaults 0 0
share /mnt 9p trans=virtio,ro,msize=1048576,nofail 0 0
END
cat >"$root/etc/systemd/system/wired.service" <<END
[Unit]
Before=network-online.target
[Service]
Type=oneshot
ExecStart=/bin/sh -ec 'modprobe virtio_net; ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up'
[Install]
WantedBy=multi-user.target
END
systemctl --quiet --root "$root" enable wired
systemctl --quiet --root "$root" mask getty.target timers.target systemd-logind.service systemd-binfmt.service

# The released version, for the upgrade to start from. Its environment is made here, where pip runs at full speed.
mkdir "$root/root/released"
git archive "$released" | tar -x -C "$root/root/released"
"$root/root/released/deploy/wheels.sh" "$root/root/released/wheels"
chroot "$root" env -i PATH=/usr/sbin:/usr/bin sh -ec '
    /root/released/deploy/install.sh --wheels /root/released/wheels
    find /root/released/wheels -name "*.whl" ! -name "fluxglow-*" -delete
    userdel fluxglow
    rm -r /opt/fluxglow/current /opt/fluxglow/examples /etc/fluxglow /usr/local/bin/fluxglow
    rm /etc/systemd/system/fluxglow@.service /etc/sysusers.d/fluxglow.conf /etc/udev/rules.d/*fluxglow*'
# And a model that it trained.
(
    cd "$root/root/released"
    export PYTHONPATH=daemon:training
    "$PYTHON" -c 'from fluxglow_training.cli.simulate import app; app()' mfl "$root/tmp/scans" --seed 1 --count 80
    "$PYTHON" -c 'from fluxglow_training.cli.train import app; app()' mfl "$root/tmp/scans" --out "$out/released.model"
) >/dev/null

mke2fs -q -F -t ext4 -d "$root" "$out/disk.partial" 5G
rm -rf "$root"
mv "$out/disk.partial" "$out/disk"

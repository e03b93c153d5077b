"""Fetches Debian's kernels, and builds the initramfs that boots one on this machine's /usr."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Debian 12's metapackages, each of which names the newest build of its series.
KERNELS = {
    "6.1": "linux-image-amd64",
    "6.12": "linux-image-6.12-amd64",
    "6.12-rt": "linux-image-6.12-rt-amd64",
}
MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4".split()
MODULE_FOLDERS = "fs net/9p drivers/virtio drivers/block lib crypto".split()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "schedwhy", "vm")


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}: {done.stderr.strip()}")
    return done.stdout


def download(package, folder):
    print(f"Downloading {package} into {CACHE}", file=sys.stderr)
    output("apt-get", "-o", "Acquire::Retries=3", "download", package, cwd=folder)
    return next(folder.glob("*.deb"))


def cached(name, fill):
    """A folder of the cache, which `fill(folder, scratch)` makes once."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                folder = Path(scratch, "result")
                folder.mkdir()
                fill(folder, Path(scratch))
                folder.rename(CACHE / name)
    return CACHE / name


def fill_busybox(folder, scratch):
    output("dpkg-deb", "-x", download("busybox-static", scratch), scratch / "tree")
    shutil.copy(next((scratch / "tree").rglob("bin/busybox")), folder)


def image_package(name):
    command = ["apt-cache", "depends", KERNELS[name]]
    depends = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.search(r"linux-image-\d+\.\d+\.\d+\S*", depends)
    if not found:
        sys.exit(f"apt has no {KERNELS[name]}; this needs Debian 12's sources and apt-get update")
    return found[0]


def fill_kernel(name, folder, scratch):
    package = image_package(name)
    version = package.removeprefix("linux-image-")
    wanted = ["./boot/vmlinuz-*", "*/modules.builtin*", "*/modules.order"]
    wanted += [f"*/kernel/{part}/*" for part in MODULE_FOLDERS]
    unpack = 'deb=$1; shift; dpkg-deb --fsys-tarfile "$deb" | tar -x --wildcards "$@"'
    output("sh", "-c", unpack, "sh", download(package, scratch), *wanted, cwd=scratch)
    shutil.copy(scratch / "boot" / f"vmlinuz-{version}", folder / "vmlinuz")

    base = scratch if (scratch / "lib").exists() else scratch / "usr"
    output("depmod", "-b", base, version)
    plan = output("modprobe", "-a", "-d", base, "-S", version, "--show-depends", *MODULES)
    (folder / "modules").mkdir()
    for order, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
        copy = shutil.copy(path, folder / "modules" / f"{order:02}-{Path(path).name}")
        if path.endswith(".xz"):
            output("xz", "-d", copy)


def fetch(name):
    """The folders of the kernel and of busybox."""
    kernel = cached(name, lambda *folders: fill_kernel(name, *folders))
    return kernel, cached("busybox", fill_busybox)


def prepare(name, scratch):
    """The paths of the kernel and of an initramfs for it."""
    kernel, busybox = fetch(name)
    root = scratch / "initramfs"
    shutil.copytree(kernel / "modules", root / "modules", dirs_exist_ok=True)
    shutil.copy(busybox / "busybox", root)
    shutil.copy(Path(__file__).with_name("init"), root)
    output("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd", cwd=root)
    return kernel / "vmlinuz", scratch / "initrd"

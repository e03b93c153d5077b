"""Containers by name: real podman, and the other runtimes' files as their sources lay them out."""

import json
import os
import re
import secrets
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import lines, report, run, stat, wait_until
from scenes import SCENE, ready

pytestmark = pytest.mark.usefixtures("bpf")


def pids(result):
    return {row["pid"] for row in result["threads"]}


def groups(result):
    return {row["name"]: row["threads"] for row in result["groups"]}


@pytest.fixture
def podman(tool, tmp_path, monkeypatch):
    """Runs podman with a store and a parent cgroup of its own, and an image of `scene`."""
    (tmp_path / "storage.conf").write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{tmp_path}/store"\nrunroot = "{tmp_path}/run"\n'
    )
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage.conf"))
    parent = f"schedwhy-test-{os.getpid()}"
    options = ["--runtime", tool("runc"), "--cgroup-manager=cgroupfs", "--events-backend=none"]
    base = [tool("podman"), *options, "--tmpdir", tmp_path / "tmp"]

    def call(*args):
        return subprocess.run([*base, *args], check=True, stdout=subprocess.PIPE, text=True).stdout

    def start(name, *args):
        limits = ["--ulimit", "nofile=1024", "--ulimit", "nproc=1024", "--network", "none"]
        limits.append(f"--cgroup-parent=/{parent}")
        call("run", "-d", "--pull=never", *limits, "--name", name, *args)
        return int(call("inspect", "-f", "{{.State.Pid}}", name))

    libraries = subprocess.run(["ldd", SCENE], check=True, capture_output=True, text=True).stdout
    with tarfile.open(tmp_path / "image.tar", "w", dereference=True) as image:
        image.add(SCENE, "scene")
        for library in re.findall(r"/\S+", libraries):
            image.add(library)
    call("import", "-q", tmp_path / "image.tar", "localhost/scene")
    yield start
    call("rm", "-a", "-f", "-t", "0")

    def removed():
        tops = [*Path("/sys/fs/cgroup").glob(f"*/{parent}"), *Path("/sys/fs/cgroup").glob(parent)]
        folders = [folder for top in tops for folder, _, _ in os.walk(top, topdown=False)]
        subprocess.run(["rmdir", *folders], stderr=subprocess.DEVNULL)
        return not folders

    wait_until(removed)


def test_podman(podman, tmp_path):
    web = podman("shop-web", "localhost/scene", "/scene", "sleeper")
    db = podman("shop-db", "--rm", "--cpus", "0.05", "localhost/scene", "/scene", "spinner")
    for backend in "bpf", "perf", "proc":
        result = stat("--backend", backend, "--container", "shop-web", "-d", "50ms")
        assert [(row["pid"], row["container"]) for row in result["threads"]] == [(web, "shop-web")]
    run("record", "--container", "shop-*", "-d", "400ms", "-o", tmp_path / "swy")
    source = ["-i", tmp_path / "swy"]
    assert groups(stat(*source, "--by", "container")) == {"shop-web": 1, "shop-db": 1}
    assert pids(stat(*source, "--container", "shop-db")) == {db}
    assert "container shop-db" in run("explain", *source).stdout
    assert re.search(r"CONTAINER\n.*shop-db\n", run(*source).stdout)
    assert "no running container" in run("--container", "shop", status=1).stderr


@pytest.fixture
def node(cgroup, spawn, tmp_path):
    """Sleepers in containers of each runtime, and a prefix that mounts the runtimes' files."""
    top, found = cgroup(), {}

    def add(name, folder, path=None, content=None):
        id = secrets.token_hex(32)
        group = cgroup(top, folder.replace("ID", id))
        found[name or id[:12]] = ready(spawn, "sleeper", prefix=group.enter()).pid
        if path:
            file = tmp_path / path.replace("ID", id)
            file.parent.mkdir(parents=True)
            file.write_text(json.dumps(content).replace('"ID"', f'"{id}"'))

    def cri(pod, more=()):
        keys = {"sandbox-namespace": "shop", "sandbox-name": pod, **dict(more)}
        return {"annotations": {f"io.kubernetes.cri.{key}": text for key, text in keys.items()}}

    task = "containerd/io.containerd.runtime.v2.task/k8s.io/ID/config.json"
    docker = "lib/docker/containers/ID/config.v2.json"
    storage = "lib/containers/storage/overlay-containers/containers.json"
    crio = [None, {"id": 1}, {"id": "ID", "names": ["k8s_app_api-0_bank_1f-2e_0"]}]
    add("redis\\x1b", "docker-ID.scope", docker, {"Name": "/redis\033"})
    app = cri("cart-1", {"container-name": "app"})
    add("shop/cart-1/app", "cri-containerd-ID.scope", f"run/{task}", app)
    add("shop/cart-1/POD", "ID", f"run/k3s/{task}", cri("cart-1"))
    add("bank/api-0/app", "crio-ID.scope", storage, crio)
    add(None, "docker-ID.scope", docker, {"Name": ["damaged"]})
    add("(no container)", "crio-conmon-ID.scope")
    mounts = 'mount -n --bind "$0/run" /run && mount -n --bind "$0/lib" /var/lib && exec "$@"'
    return top.path, found, ["unshare", "-m", "sh", "-c", mounts, tmp_path]


def test_the_layouts_of_docker_containerd_and_crio(node):
    top, found, prefix = node
    source = ["--backend", "proc", "--cgroup", top, "-d", "50ms"]
    assert groups(stat(*source, "--by", "container", prefix=prefix)) == dict.fromkeys(found, 1)
    pods = {"shop/cart-1": 2, "bank/api-0": 1, "(no pod)": 3}
    assert groups(stat(*source, "--by", "pod", prefix=prefix)) == pods
    assert groups(report("explain", *source, "--by", "pod", prefix=prefix)) == pods
    assert groups(lines("top", *source, "--by", "pod", prefix=prefix)[-1]) == pods
    (unnamed,) = [name for name in found if re.fullmatch("[0-9a-f]{12}", name)]
    selections = {
        "app": ["shop/cart-1/app", "bank/api-0/app"],
        "cart-*": ["shop/cart-1/app", "shop/cart-1/POD"],
        "bank/api-0": ["bank/api-0/app"],
        "shop/*/app": ["shop/cart-1/app"],
        unnamed: [unnamed],
    }
    for pattern, names in selections.items():
        result = stat("--backend", "proc", "--container", pattern, "-d", "20ms", prefix=prefix)
        assert pids(result) == {found[name] for name in names}, pattern


def test_a_source_without_cgroups_does_not_claim_that_there_is_no_container():
    text = (
        "a-1 [000] d..2. 1.0: sched_switch: prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> "
        "next_comm=b next_pid=2 next_prio=120\n"
    )
    assert set(groups(stat("-i", "-", "--by", "container", input=text))) == {"(unknown)"}

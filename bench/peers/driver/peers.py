"""Installs and builds the peers. Nothing is written inside the repository."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("PEERS_CACHE") or Path.home() / ".cache" / "campanile-peers").resolve()


class Peer(NamedTuple):
    build: Callable[[], list[str]]
    """Returns the command that starts its adapter."""
    in_memory: bool
    tuned: str
    burst_size: int
    tuned_for: Mapping[str, str] = {}
    """Settings that take the place of `tuned`, by workload."""


def shell(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr, cwd=cwd)


def build(name: str, steps: Callable[[Path], None]) -> Path:
    """Copies one adapter's sources to the cache and runs `steps` there if they changed."""
    folder, source = CACHE / name, HERE / name
    stamp = folder / "built"
    for file in filter(Path.is_file, source.rglob("*")):
        copy = folder / file.relative_to(source)
        if not copy.exists() or copy.read_bytes() != file.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            copy.write_bytes(file.read_bytes())
    if not stamp.exists():
        steps(folder)
        stamp.touch()
    return folder


def debian(*packages: str) -> None:
    shell("bash", HERE.parent.parent / ".ci" / "install", *packages)


def quartz(store: str) -> list[str]:
    jars = [
        f"/usr/share/java/{j}.jar"
        for j in ("quartz2", "postgresql", "HikariCP", "slf4j-api", "slf4j-nop")
    ]
    if not (shutil.which("javac") and all(map(os.path.exists, jars))):
        debian(
            "default-jdk-headless",
            "libquartz2-java",
            "libpostgresql-jdbc-java",
            "libhikaricp-java",
            "libslf4j-java",
        )
    folder = build(
        "quartz", lambda d: shell("javac", "-cp", ":".join(jars), "QuartzAdapter.java", cwd=d)
    )
    return [
        "java",
        "-XX:+UseParallelGC",
        "-cp",
        ":".join([str(folder), *jars]),
        "QuartzAdapter",
        f"store={store}",
    ]


def graphile() -> list[str]:
    folder = build(
        "graphile-worker",
        lambda d: shell("npm", "install", "--prefix", d, "graphile-worker@0.17.3"),
    )
    return ["node", str(folder / "adapter.js")]


def bullmq() -> list[str]:
    packages = ["bullmq@6.9.0", "ioredis@6.2.0", "pg@8.23.1"]
    folder = build("bullmq", lambda d: shell("npm", "install", "--prefix", d, *packages))
    # It stores a chain by recursion, with a few calls for each link.
    unlimited = 'ulimit -s unlimited && exec "$@"'
    return ["sh", "-c", unlimited, "sh", "node", "--stack-size=1000000", str(folder / "adapter.js")]


def rust(crate: str, binary: str) -> list[str]:
    cargo = ["env", "SQLX_OFFLINE=true", "cargo", "build", "--release", "--target-dir", "target"]
    folder = build(crate, lambda d: shell(*cargo, cwd=d))
    return [str(folder / "target" / "release" / binary)]


PEERS = {
    "quartz": Peer(lambda: quartz("jdbc"), False, "threads=50 batch=50 pool=4 index=1", 2000),
    "quartz-ram": Peer(lambda: quartz("ram"), True, "threads=10 batch=10", 200_000),
    "graphile-worker": Peer(
        graphile,
        False,
        "concurrency=24 queue=5000 delay=25 poll=50",
        100_000,
        # Its local queue would let the jobs of one key overlap.
        {"one-key": "concurrency=1", "keys": "concurrency=24"},
    ),
    "graphile-worker-rs": Peer(
        lambda: rust("graphile-worker-rs", "graphile-worker-rs"),
        False,
        "concurrency=24 queue=2500 queues=2 delay=5 poll=50 sqlx=0",
        100_000,
        {
            "schedule": "ping=0",
            "one-key": "concurrency=1 ping=0",
            "keys": "concurrency=24 queue=500 delay=1 poll=5 ping=0",
            "callers": "pool=4 ping=0",
        },
    ),
    "apalis": Peer(
        lambda: rust("rust", "apalis"), False, "workers=4 batch=2000 lock=0 poll=50", 100_000
    ),
    "tokio-cron-scheduler": Peer(
        lambda: rust("rust", "tokio-cron-scheduler"), True, "channel=262144", 200_000
    ),
}

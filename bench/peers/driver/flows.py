"""Measures BullMQ's flows, in the shapes of campanile's workload `graphs` that it can make."""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .cluster import Cluster
from .peers import bullmq, debian


@contextmanager
def durable_redis() -> Iterator[int]:
    """Yields the port of a throwaway server on loopback, which syncs each write to disk."""
    if not shutil.which("redis-server"):
        debian("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        address = ["--bind", "127.0.0.1", "--port", str(port), "--dir", folder]
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        server = subprocess.Popen(["redis-server", *address, *durable], stdout=subprocess.DEVNULL)
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit("redis-server did not start")
                time.sleep(0.02)
            yield port
        finally:
            server.kill()
            server.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def measure(args: argparse.Namespace) -> dict[str, float]:
    with ExitStack() as stack:
        command = [*bullmq(), f"concurrency={args.concurrency}", f"pool={args.pool}"]
        if args.store == "redis":
            command.append(f"redis={stack.enter_context(durable_redis())}")
        cluster = Cluster(command, in_memory=args.store == "redis")
        stack.callback(cluster.close)
        cluster.open()
        storing = float(cluster.client.ask("store", args.shape, args.jobs))
        cluster.analyze()
        seconds = float(cluster.client.ask("drain", args.jobs))
    return {
        "jobs_per_s": round(args.jobs / seconds),
        "us_per_job": round(seconds * 1e6 / args.jobs, 2),
        "seconds": round(seconds, 3),
        "storing_s": round(storing, 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=("many-to-one", "chain"))
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--store", choices=("postgres", "redis"), default="postgres")
    parser.add_argument("--concurrency", type=int, default=1, help="of its one worker")
    parser.add_argument("--pool", type=int, default=10, help="connections to PostgreSQL")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if args.store == "postgres":
        if "DATABASE_URL" not in os.environ:
            parser.error("set DATABASE_URL to a throwaway PostgreSQL server")
        if not shutil.which("psql"):
            debian("postgresql-client")

    case = {"shape": args.shape, "jobs": args.jobs, "concurrency": args.concurrency}
    label = {"peer": "bullmq", "workload": "graphs", "store": args.store, "case": case}
    results = []
    for run in range(1, args.runs + 1):
        results.append(measure(args))
        print(json.dumps({**label, "run": run, **results[-1]}), flush=True)
    if len(results) > 1:
        medians = {key: statistics.median_low(it[key] for it in results) for key in results[0]}
        print(json.dumps({**label, "run": "median", **medians}))

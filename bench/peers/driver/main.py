"""Runs one workload against one scheduler and prints one JSON line per result.

README.md defines the workloads. Any other scheduler joins through `--adapter COMMAND`:
a process that takes DATABASE_URL and name=value arguments, reads one command per line
and answers each with `ok [VALUE]`. Times are microseconds since the Unix epoch.
It gets `profile=tuned` where the peers are tuned, and no DATABASE_URL with --in-memory.

  init                     create the schema; answer SQL that is true while a job is unfinished
  start | standby          begin firing | a load follows (may be ignored); `start` comes again
  once PREFIX N DUE CHUNK  schedule N one-shot jobs, keys PREFIX0.., CHUNK jobs per call
  every K FIRST            schedule K non-concurrent jobs for each second from FIRST on
  keyed N KEYS             enqueue N jobs for now, job i under the exclusive key i mod KEYS
  callers K SECONDS        have K callers enqueue a job per call for that long; answer how many
  hang                     run now a recoverable job that ends only when it is a recovery
  count                    answer the number of handler starts since the last dump
  dump FILE                write them as native-endian int64 pairs (due, started), then forget them
  heap                     collect garbage and answer live heap bytes, or nothing
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import sys

from .cluster import Cluster, LoadedLate
from .peers import PEERS, Peer, debian
from .workloads import WORKLOADS, Figures, Settings


def parse() -> tuple[argparse.Namespace, Peer]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", help=f"{', '.join(PEERS)}, or any label with --adapter")
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("-n", type=int, help="jobs, or triggers (steady, memory), or callers")
    parser.add_argument("--nodes", type=int, default=1, help="processes (burst, steady, keys)")
    parser.add_argument("--seconds", type=int, help="length or time limit of the timed part")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--profile", choices=("tuned", "default"))
    parser.add_argument(
        "--set", nargs="+", default=[], metavar="NAME=VALUE", help="adapter options"
    )
    parser.add_argument(
        "--warm", type=int, help="untimed jobs run first (default: 20,000; quartz 1,000)"
    )
    parser.add_argument(
        "--settle", type=int, default=2, help="uncounted seconds at the start of steady"
    )
    parser.add_argument(
        "--lead", type=float, help="seconds allowed for loading (default: estimated)"
    )
    parser.add_argument(
        "--adapter", metavar="COMMAND", help="run this adapter instead of a built-in one"
    )
    parser.add_argument("--in-memory", action="store_true", help="that adapter uses no database")
    args = parser.parse_args()

    if not args.adapter and args.peer not in PEERS:
        parser.error(f"unknown peer {args.peer}")
    other = Peer(lambda: shlex.split(args.adapter), args.in_memory, "profile=tuned", 20_000)
    peer = other if args.adapter else PEERS[args.peer]
    if peer.in_memory and (args.nodes > 1 or args.workload in ("wakeup", "failover")):
        parser.error("an in-memory peer is a single process")
    if args.workload == "failover" and not args.adapter and args.peer != "quartz":
        parser.error("of the built-in peers, only quartz runs failover")
    queue = args.adapter or args.peer.startswith("graphile-worker")
    if args.workload in ("one-key", "keys", "callers") and not queue:
        parser.error(f"of the built-in peers, only the two graphile-workers run {args.workload}")
    if not peer.in_memory and "DATABASE_URL" not in os.environ:
        parser.error("set DATABASE_URL to a throwaway PostgreSQL server")
    return args, peer


def median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median_low(known) if len(known) == len(values) else None


def main() -> None:
    args, peer = parse()
    if not peer.in_memory and not shutil.which("psql"):
        debian("postgresql-client")

    workload = WORKLOADS[args.workload]
    settings = Settings(
        n=args.n or (peer.burst_size if workload.n is None else workload.n),
        nodes=args.nodes,
        seconds=args.seconds or workload.seconds,
        warm=args.warm or min(peer.burst_size // 2, 20_000),
        settle=args.settle,
        lead=args.lead,
    )
    tuned = peer.tuned_for.get(args.workload, peer.tuned)
    tuning = tuned.split() if (args.profile or workload.profile) == "tuned" else []
    options = dict(option.split("=", 1) for option in tuning + args.set)
    command = peer.build() + [f"{name}={value}" for name, value in options.items()]
    label = {
        "peer": args.peer,
        "workload": args.workload,
        "n": settings.n,
        "nodes": settings.nodes,
        "seconds": settings.seconds,
        "options": options,
    }

    results: list[Figures] = []
    while len(results) < args.runs:
        cluster = Cluster(command, peer.in_memory)
        try:
            cluster.open()
            results.append(workload.measure(cluster, settings))
        except LoadedLate as late:
            print(late, file=sys.stderr)
            settings.lead = late.lead
            continue
        finally:
            cluster.close()
        print(json.dumps({**label, "run": len(results), **results[-1]}), flush=True)
    if len(results) > 1:
        medians = {key: median([result[key] for result in results]) for key in results[0]}
        print(json.dumps({**label, "run": "median", **medians}))

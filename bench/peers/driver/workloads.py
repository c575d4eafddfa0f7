"""The workloads, as README.md defines them."""

import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from .clock import SECOND, now, sleep_until
from .cluster import CHUNK, Cluster, Fire

Figures = dict[str, float | None]


@dataclass
class Settings:
    n: int
    nodes: int
    seconds: int
    warm: int
    settle: int
    lead: float | None


class Workload(NamedTuple):
    measure: Callable[[Cluster, Settings], Figures]
    n: int | None
    """Its default size, unless that is the peer's."""
    seconds: int
    profile: str


def prepare(cluster: Cluster, args: Settings) -> float:
    """Starts and warms the nodes, and returns the seconds to allow for loading."""
    cluster.add_nodes(args.nodes)
    rate = cluster.warm_up(args.warm)
    return args.lead or 0.7 + 1.2 * args.n / rate


def lateness(fires: list[Fire]) -> Figures:
    late = sorted(started - due for due, started in fires)
    if not late:
        return {"p50_ms": None, "p99_ms": None}
    return {f"p{p}_ms": round(late[math.ceil(len(late) * p / 100) - 1] / 1000, 1) for p in (50, 99)}


def burst(cluster: Cluster, args: Settings) -> Figures:
    due = cluster.load(prepare(cluster, args), lambda t: ("once", "job", args.n, t, CHUNK))
    sleep_until(due)
    complete = cluster.drain(args.n, due + args.seconds * SECOND)
    ended = now()
    fires = [f for f in cluster.fires() if f[0] == due and f[1] <= ended]
    if cluster.in_memory and complete:
        ended = max(started for _, started in fires)
    seconds = (ended - due) / SECOND
    return {
        "complete": complete,
        "fired": len(fires),
        "elapsed_s": round(seconds, 2),
        "fires_per_s": round(len(fires) / seconds),
        **lateness(fires),
    }


def steady(cluster: Cluster, args: Settings) -> Figures:
    due = cluster.load(prepare(cluster, args), lambda t: ("every", args.n, t))
    first = due + args.settle * SECOND
    last = first + args.seconds * SECOND
    sleep_until(last + SECOND)
    fires = cluster.fires()
    counted = [f for f in fires if first <= f[0] < last and f[1] <= last + SECOND]
    share, late = len(counted) / (args.n * args.seconds), lateness(counted)
    return {
        "delivered_pct": round(100 * share, 2),
        **late,
        "fires_per_s": round(sum(first <= f[1] < last for f in fires) / args.seconds),
        "sustained": share >= 0.99 and (late["p99_ms"] or 0) < 1000,
    }


def schedule(cluster: Cluster, args: Settings) -> Figures:
    due = now() + 3600 * SECOND
    result: Figures = {}
    for name, chunk, step in (("single", 1, 200), ("bulk", CHUNK, CHUNK)):
        for phase, seconds in (("warm", 1), ("timed", args.seconds)):
            began, done = now(), 0
            while now() - began < seconds * SECOND and done < 500_000:
                cluster.client.ask("once", f"{name}-{phase}-{done}-", step, due, chunk)
                done += step
            result[f"{name}_per_s"] = round(done * SECOND / (now() - began))
            if phase == "warm":
                cluster.analyze()
    return result


def keyed(keys: int, cluster: Cluster, args: Settings) -> Figures:
    cluster.add_nodes(args.nodes)
    cluster.client.ask("keyed", args.n, keys)
    cluster.analyze()
    cluster.tell("start")
    complete = cluster.drain(args.n, now() + args.seconds * SECOND)
    starts = [started for _, started in cluster.fires()]
    seconds = (max(starts, default=0) - min(starts, default=0)) / SECOND
    return {
        "complete": complete,
        "fired": len(starts),
        "elapsed_s": round(seconds, 2),
        "fires_per_s": round(len(starts) / seconds) if seconds else None,
    }


def callers(cluster: Cluster, args: Settings) -> Figures:
    cluster.client.ask("callers", args.n, 1)
    cluster.analyze()
    began = now()
    calls = int(cluster.client.ask("callers", args.n, args.seconds))
    return {"calls_per_s": round(calls * SECOND / (now() - began))}


def wakeup(cluster: Cluster, args: Settings) -> Figures:
    cluster.client.ask("once", "warm", 20, now() + 3600 * SECOND, 1)
    cluster.nodes = [cluster.spawn()]
    cluster.tell("start")
    began = now() + 2 * SECOND
    for i, offset in enumerate(sorted(random.uniform(0, args.seconds) for _ in range(args.n))):
        sleep_until(began + offset * SECOND)
        cluster.client.ask("once", f"job{i}-", 1, now(), 1)
    deadline = now() + 35 * SECOND
    while int(cluster.nodes[0].ask("count")) < args.n and now() < deadline:
        time.sleep(0.2)
    fires = cluster.fires()
    return {"fired": len(fires), **lateness(fires)}


def idle(cluster: Cluster, args: Settings) -> Figures:
    cluster.add_nodes(1)
    cluster.tell("start")
    if not cluster.admin:
        time.sleep(5)
        return {"rss_mb": round(cluster.client.rss() / 2**20, 1)}
    query = (
        f"select xact_commit + xact_rollback from pg_stat_database where datname = '{cluster.name}'"
    )
    time.sleep(12)  # An idle PostgreSQL connection may hold its counters back for 10 s.
    before = int(cluster.admin.value(query))
    time.sleep(args.seconds)
    return {
        "xact_per_s": round((int(cluster.admin.value(query)) - before) / args.seconds, 2),
        "rss_mb": round(cluster.client.rss() / 2**20, 1),
    }


def memory(cluster: Cluster, args: Settings) -> Figures:
    node = cluster.client
    node.ask("standby")
    heap, rss = node.ask("heap"), node.rss()
    node.ask("every", args.n, now() + 3600 * SECOND)
    result: Figures = {}
    if heap:
        result["heap_bytes_per_trigger"] = (int(node.ask("heap")) - int(heap)) // args.n
    return {**result, "rss_bytes_per_trigger": (node.rss() - rss) // args.n}


def failover(cluster: Cluster, args: Settings) -> Figures:
    victim, survivor = cluster.client, cluster.spawn()
    victim.ask("start")
    victim.ask("hang")
    cluster.nodes = [victim]
    while victim.ask("count") == "0":
        time.sleep(0.05)
    time.sleep(random.uniform(0, 7.5))
    survivor.ask("start")
    time.sleep(random.uniform(8, 15.5))
    killed = now()
    victim.kill()
    while survivor.ask("count") == "0" and now() < killed + args.seconds * SECOND:
        time.sleep(0.1)
    fires = survivor.fires()
    return {"rerun_after_s": round((fires[0][1] - killed) / SECOND, 1) if fires else None}


WORKLOADS = {
    "burst": Workload(burst, None, 30, "tuned"),
    "steady": Workload(steady, 1000, 15, "tuned"),
    "schedule": Workload(schedule, 0, 2, "tuned"),
    "one-key": Workload(partial(keyed, 1), 3000, 30, "tuned"),
    "keys": Workload(partial(keyed, 1000), 30_000, 30, "tuned"),
    "callers": Workload(callers, 32, 2, "tuned"),
    "wakeup": Workload(wakeup, 100, 30, "default"),
    "idle": Workload(idle, 0, 60, "default"),
    "memory": Workload(memory, 100_000, 0, "default"),
    "failover": Workload(failover, 0, 60, "default"),
}

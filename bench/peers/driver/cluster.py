"""The adapters' processes and their scratch database."""

import array
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from .clock import SECOND, now

CHUNK = 1000

Fire = tuple[int, int]
"""When a job was due, and when its handler started."""


class Child:
    def __init__(self, command: list[str], env: dict[str, str] | None = None) -> None:
        self.program = command[0]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        )

    def exchange(self, line: str) -> str:
        assert self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        reply: str = self.process.stdout.readline()
        if not reply:
            sys.exit(f"{self.program} ended during: {line}")
        return reply.strip()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Psql(Child):
    def __init__(self, url: str) -> None:
        super().__init__(["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url])

    def value(self, query: str) -> str:
        return self.exchange(query + ";")

    def execute(self, statement: str) -> None:
        self.value(statement + "; select 1")


class Adapter(Child):
    def ask(self, *words: str | int) -> str:
        reply = self.exchange(" ".join(map(str, words)))
        if not reply.startswith("ok"):
            sys.exit(f"unexpected reply to {words[0]}: {reply}")
        return reply[3:]

    def fires(self) -> list[Fire]:
        with tempfile.NamedTemporaryFile() as file:
            self.ask("dump", file.name)
            values = array.array("q", Path(file.name).read_bytes())
        return list(zip(values[::2], values[1::2], strict=True))

    def rss(self) -> int:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")


class LoadedLate(Exception):
    """Loading ran past the due time; the run is repeated with a longer lead."""

    def __init__(self, lead: float) -> None:
        super().__init__(f"loading ran past the due time; retrying with --lead {lead:.1f}")
        self.lead = lead


class Cluster:
    """The adapters of one run and, unless they work in memory, a database of their own."""

    def __init__(self, command: list[str], in_memory: bool) -> None:
        self.command, self.in_memory = command, in_memory
        self.env = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.children: list[Child] = []
        self.nodes: list[Adapter] = []
        self.admin: Psql | None = None
        self.name = f"peers_{os.getpid()}_{now()}"

    def open(self) -> None:
        if not self.in_memory:
            self.admin = Psql(os.environ["DATABASE_URL"])
            self.admin.execute(f"create database {self.name}")
            server = urlsplit(os.environ["DATABASE_URL"])
            self.env["DATABASE_URL"] = server._replace(path="/" + self.name).geturl()
            self.db = Psql(self.env["DATABASE_URL"])
            self.children.append(self.db)
        self.client = self.spawn()
        self.unfinished = self.client.ask("init")

    def close(self) -> None:
        for child in self.children:
            child.kill()
        if self.admin:
            self.admin.execute(f"drop database if exists {self.name} with (force)")
            self.admin.kill()

    def spawn(self) -> Adapter:
        adapter = Adapter(self.command, self.env)
        self.children.append(adapter)
        return adapter

    def add_nodes(self, count: int) -> None:
        """The first node is also the client that loads the jobs."""
        self.nodes = [self.client] + [self.spawn() for _ in range(count - 1)]

    def tell(self, command: str) -> list[str]:
        return [node.ask(command) for node in self.nodes]

    def fires(self) -> list[Fire]:
        return [fire for node in self.nodes for fire in node.fires()]

    def analyze(self) -> None:
        if not self.in_memory:
            self.db.execute("analyze")

    def drain(self, n: int, deadline: int) -> bool:
        """Waits for n handler starts, then for the store to show nothing unfinished."""
        while sum(map(int, self.tell("count"))) < n:
            if now() > deadline:
                return False
            time.sleep(0.01)
        while not self.in_memory and self.db.value(self.unfinished) == "t":
            if now() > deadline:
                return False
            time.sleep(0.005)
        return True

    def warm_up(self, n: int) -> float:
        """Runs n untimed jobs and returns how many were loaded per second."""
        self.tell("standby")
        began = now()
        self.client.ask("once", "warm", n, began, CHUNK)
        rate = n * SECOND / (now() - began)
        self.analyze()
        self.tell("start")
        self.drain(n, now() + 15 * SECOND)
        self.fires()
        if not self.in_memory:
            # An empty file would get table-scan plans cached.
            self.db.execute("vacuum (truncate false)")
        return rate

    def load(self, lead: float, command: Callable[[int], tuple[str | int, ...]]) -> int:
        """Loads jobs for a whole second at least `lead` seconds ahead, and starts the nodes."""
        self.tell("standby")
        began = now()
        due = math.ceil(began / SECOND + lead) * SECOND
        self.client.ask(*command(due))
        self.analyze()
        self.tell("start")
        if now() > due:
            raise LoadedLate(1 + 1.3 * (now() - began) / SECOND)
        return due

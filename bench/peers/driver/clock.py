"""Instants are microseconds since the Unix epoch."""

import time

SECOND = 1_000_000


def now() -> int:
    return time.time_ns() // 1000


def sleep_until(instant: float) -> None:
    time.sleep(max(0, instant - now()) / SECOND)

"""Writes rrule-next.tsv with python-dateutil 2.9: python3 rrule_next.py [ROWS] > rrule-next.tsv

The rules keep to what libraries agree on. `rrule.rs` has the cases in which they do not.
"""

import datetime
import random
import sys
from collections.abc import Sequence

from dateutil.rrule import rrulestr

# dateutil reads this to know where to give up. campanile's rules end with the same year.
datetime.MAXYEAR = 2199  # type: ignore[misc]

DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
LONG = ["DAILY", "WEEKLY", "MONTHLY", "YEARLY"]
SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
SECONDS |= {name: days * 86400 for name, days in zip(LONG, [1, 7, 30, 365])}

dice = random.Random(5545)


def some(values: Sequence[object], most: int = 3) -> str:
    return ",".join(str(value) for value in dice.sample(values, dice.randint(1, most)))


def signed(most: int) -> list[int]:
    return [number for number in range(-most, most + 1) if number]


def day_parts(frequency: str) -> dict[str, str]:
    numbered = [f"{nth}{day}" for nth in signed(5) for day in DAYS]
    choices: list[dict[str, str]] = [{}, {"BYDAY": some(DAYS, 5)}]
    if frequency != "SECONDLY":
        choices += [{**choice, "BYMONTH": some(range(1, 13), 6)} for choice in choices]
    if frequency in ["HOURLY", "DAILY", "MONTHLY"]:
        choices += [{**choice, "BYMONTHDAY": some(signed(31), 6)} for choice in choices[:3]]
    if frequency in ["HOURLY", "YEARLY"]:
        choices.append({"BYYEARDAY": some(signed(366), 6)})
    if frequency in ["MONTHLY", "YEARLY"]:
        choices.append({"BYDAY": some(numbered)})
        choices.append({"BYDAY": some(numbered), "BYMONTH": some(range(1, 13))})
    if frequency == "YEARLY":
        inner_weeks = [week for week in signed(50) if abs(week) > 1]
        choices.append({"BYWEEKNO": some(inner_weeks), "BYDAY": some(DAYS)})
        choices.append({"BYMONTH": some(range(1, 13)), "BYMONTHDAY": some(signed(31))})
    return dice.choice(choices)


def row() -> list[str]:
    frequency = dice.choice([*SECONDS, "MONTHLY", "YEARLY"])
    start = datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=dice.randrange(300_000_000))
    parts = day_parts(frequency)
    for name, count in [("BYHOUR", 24), ("BYMINUTE", 60), ("BYSECOND", 60)]:
        if dice.random() < 0.25:
            parts[name] = some(range(count))
    week_start = dice.choice(["MO", "MO", *DAYS])
    if parts and frequency != "SECONDLY" and dice.random() < 0.3:
        parts["BYSETPOS"] = f"{dice.choice([1, -1])},{some(signed(6))}"
        if frequency == "WEEKLY":
            # dateutil counts the first week's positions from the start, not from the week's.
            start -= datetime.timedelta(days=(start.weekday() - DAYS.index(week_start)) % 7)
    interval = dice.choice([1, 1, 2, 3, 5, 7, 11])
    period = datetime.timedelta(seconds=SECONDS[frequency] * interval)
    parts = {"FREQ": frequency, "INTERVAL": str(interval), "WKST": week_start, **parts}
    if dice.random() < 0.2:
        parts["COUNT"] = str(dice.randint(1, 30))
    elif dice.random() < 0.2:
        parts["UNTIL"] = f"{start + period * dice.randint(1, 14):%Y%m%dT%H%M%S}"
    rule = ";".join(f"{name}={value}" for name, value in parts.items())
    after = (start + period * dice.choice([-1, dice.uniform(0, 10)])).replace(microsecond=0)
    try:
        fires = list(rrulestr(rule, dtstart=start).xafter(after, count=5))
    except ValueError:  # The interval never meets the times of day.
        fires = []
    listed = ",".join(f"{fire.isoformat()}Z" for fire in fires)
    return [rule, f"{start.isoformat()}Z", f"{after.isoformat()}Z", listed or "-"]


print("rule\tstart\tafter\tnext")
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 400):
    print("\t".join(row()))

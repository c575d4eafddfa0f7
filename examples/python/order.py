"""Stores an order and enqueues its receipt, in one transaction: order.py DATABASE NUMBER"""

import json
import sqlite3
import sys

database, order = sqlite3.connect(sys.argv[1]), int(sys.argv[2])
database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY)")

with database:
    database.execute(
        "INSERT INTO campanile_inbox (kind, args) VALUES ('receipt', ?)",
        [json.dumps({"order": order})],
    )
    # If the order is there already, this fails and takes the job with it.
    database.execute("INSERT INTO orders (id) VALUES (?)", [order])

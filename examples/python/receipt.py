"""Handles one job of the kind `receipt`. An exception fails the run, which is then retried."""

import json
import os
import sys


def reply(**line):
    with open(os.environ["CAMPANILE_REPLY"], "w") as pipe:
        print(json.dumps(line), file=pipe)


order = json.load(sys.stdin)["order"]
if order <= 0:
    reply(give_up=f"there is no order {order}")
else:
    reply(progress={"done": 0, "total": 1, "message": "sending"})
    # A mail service would be given this key, so that a rerun sends nothing twice.
    print(f"receipt for order {order}, key {os.environ['CAMPANILE_IDEMPOTENCY_KEY']}")
    reply(result={"sent": order})

"""Usage: leaky.py KIND. Leaks in steps for a second and a half, and ends without cleaning up."""

import json
import os
import sys
import time

kept = {}


def remember(key):
    kept[key] = {"id": key, "name": f"user {key}", "tags": [key, key + 1]}


def dicts(step):
    for i in range(2000):
        remember(step * 2000 + i)


def parsed(step):
    kept[step] = json.loads(json.dumps([{"number": i + 1000} for i in range(4000)]))


def arrays(step):
    import numpy
    kept[step] = numpy.ones(200_000)


def native(step):
    import extension
    extension.forget(1_000_000)


def tidy(step):
    return [{"id": i} for i in range(3000)]


for step in range(100):
    globals()[sys.argv[1]](step)
    tidy(step)
    time.sleep(0.012)
os._exit(0)

"""Threads, both kinds of child process, and C extensions."""

import ctypes
import decimal
import hashlib
import multiprocessing
import sqlite3
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor


def work(seed):
    data = b"".join(str(decimal.Decimal(seed + i).sqrt()).encode() for i in range(5000))
    database = sqlite3.connect(":memory:")
    (length,) = database.execute("select length(zeroblob(3000000) || ?)", [seed]).fetchone()
    return hashlib.sha256(zlib.compress(data * 5)).hexdigest()[:8], length


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        print(list(threads.map(work, range(24))))
    for method in ["fork", "spawn"]:
        pool = multiprocessing.get_context(method).Pool(2)
        print(pool.map(work, range(4)))
        pool.close()
        pool.join()
    print(ctypes.CDLL(None).abs(-3), subprocess.check_output(["echo", "child"]))

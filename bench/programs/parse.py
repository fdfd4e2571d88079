"""Parses and serialises: Python source from the standard library, and JSON.

With the argument `short`, it does about a third of the work."""

import ast
import json
import pickle
import sys
import sysconfig
from pathlib import Path

LIBRARY = Path(sysconfig.get_path("stdlib"))
IS_SHORT = sys.argv[1:] == ["short"]
RECORDS = [{"id": number, "name": f"user{number}", "tags": ["a", "b", str(number)],
            "score": number / 7, "address": {"zip": f"{number:05}", "floor": number % 9}}
           for number in range(5000)]

for name in ["argparse", "inspect", "typing", "tarfile", "datetime"][:2 if IS_SHORT else None]:
    ast.unparse(ast.parse((LIBRARY / f"{name}.py").read_text()))
for _ in range(3 if IS_SHORT else 15):
    pickle.loads(pickle.dumps(json.loads(json.dumps(RECORDS))))

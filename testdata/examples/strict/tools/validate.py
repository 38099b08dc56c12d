"""Usage: validate.py FILE. Prints what is wrong with a metadata file, or "valid"."""

import json
import sys

import rules

with open(sys.argv[1], encoding="utf-8") as file:
    faults = rules.faults(json.load(file))
print("\n".join(faults) or "valid")
sys.exit(1 if faults else 0)

#!/usr/bin/env bash
# Usage: check-metadata.sh --out FILE
# Writes to FILE whether metadata.json is committed.
set -eu

# Without --git-dir, git would search the folders above, which tests may not read.
if ! changes=$(git --git-dir=.git status --porcelain -- metadata.json 2>/dev/null); then
	state="not in git"
elif [[ -n $changes ]]; then
	state=changed
else
	state=committed
fi
echo "metadata.json: $state" >"$2"

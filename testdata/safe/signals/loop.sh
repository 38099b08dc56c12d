#!/bin/sh
# Usage: loop.sh TRIES
# Looks for a file while background jobs end. dash handles SIGCHLD without SA_RESTART, and takes EINTR for "missing".
dir=$(mktemp -d) || exit
: >"$dir/file"
wrong=0 try=0
while [ "$try" -lt "$1" ]; do
	/bin/true &
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		[ -f "$dir/file" ] || wrong=$((wrong + 1))
		for found in "$dir"/f*; do [ "$found" = "$dir/file" ] || wrong=$((wrong + 1)); done
	done
	try=$((try + 10))
	[ $((try % 500)) != 0 ] || wait
done
wait
echo "$wrong wrong answers in $try"
[ "$wrong" = 0 ]

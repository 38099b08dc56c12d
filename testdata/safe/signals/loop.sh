#!/bin/sh
# Usage: loop.sh TRIES [JOB]
# Looks for a file while background jobs end. dash handles SIGCHLD without SA_RESTART, and takes EINTR for "missing".
# By default a job starts no program, which would be most of the cost under an emulator.
name=${TMPDIR:?}/loop-$$
: >"$name.file"
wrong=0 try=0
while [ "$try" -lt "$1" ]; do
	"${2:-:}" &
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		[ -f "$name.file" ] || wrong=$((wrong + 1))
		for found in "$name".f*; do [ "$found" = "$name.file" ] || wrong=$((wrong + 1)); done
	done
	try=$((try + 10))
	[ $((try % 500)) != 0 ] || wait
done
wait
echo "$wrong wrong answers in $try"
[ "$wrong" = 0 ]

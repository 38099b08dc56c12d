#!/bin/sh
# go starts each of its tools through this script, which reuses the test binaries of earlier runs.

# The go command's own setting is not meant for the compiler, whose heap can be large.
[ -z "$SCRATCHKIT_OWN_GOGC" ] || unset GOGC

case $1:$2:$3 in
*/link:-o:*.test) ;;
*) exec "$@" ;;
esac

# The first part of the first -buildid is go's hash of all that goes into the link. Any other is from -ldflags.
id=
for word; do
	case $word in
	-buildid=*/*/*/*) id=${id:-${word#*=}} ;;
	-tmpdir* | --tmpdir*) exec "$@" ;;
	esac
done
[ -n "$id" ] && [ -n "$SCRATCHKIT_DRAFT" ] || exec "$@"
id=${id%%/*} linker=$1 binary=$3
# $$ alone would not do, because a suite may start go in several PID namespaces.
draft=$SCRATCHKIT_DRAFT.$id.$$ kept=${SCRATCHKIT_DRAFT%/*/*}/$id log=${0%/*}/log
shift

# A copy, because go goes on to write to the binary. Another run may remove the kept file at any time.
if [ -f "$kept" ] && command -p cp "$kept" "$binary"; then
	echo "used $id" >>"$log"
	exit 0
fi 2>/dev/null

"$linker" -tmpdir="${binary%/*}" "$@" || exit

# go.o shows that the system's linker made the binary. go's hash does not cover the C libraries that it added.
if [ ! -e "${binary%/*}/go.o" ]; then
	command -p cp "$binary" "$draft" && echo "linked $id $$ $TOOLEXEC_IMPORTPATH" >>"$log" ||
		command -p rm -f "$draft"
fi 2>/dev/null
exit 0

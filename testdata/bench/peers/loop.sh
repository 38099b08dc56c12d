# The loop that people write by hand. Its arguments are the suite.
rig serve &
server=$!
trap 'kill "$server"; wait' EXIT
until curl -fs -o /dev/null "http://127.0.0.1:$PORT/"; do sleep 0.1; done
"$@"

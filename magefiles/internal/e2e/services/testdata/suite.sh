# Usage: suite.sh SERVICE STEP...
# The steps are store, stored, gone, restart and reset. The first three use a real client and nothing but the DSN,
# or for S3 the clients' variables.
set -eu
service=$1 dsn=$SVC_DSN
shift

# Each service has two functions: one stores the note "kept", and one prints the note if it is there.
store_postgres() { psql -Xq "$dsn" -c "insert into notes values ('kept')"; }
read_postgres() { psql -XAtq "$dsn" -c 'create table if not exists notes (body text)' -c 'table notes'; }
store_redis() { redis-cli -e -u "$dsn" set note kept; }
read_redis() { redis-cli -e -u "$dsn" get note; }
store_etcd() { etcdctl --endpoints "$dsn" put note kept; }
read_etcd() { etcdctl --endpoints "$dsn" get note --print-value-only; }
store_mosquitto() { mosquitto_pub -L "$dsn/notes/a" -q 1 -r -m kept; }
read_mosquitto() {
	# Retained messages come in the order of the subscriptions, so the first is empty only if there is no note.
	mosquitto_pub -L "$dsn/end" -q 1 -r -m end && mosquitto_sub -L "$dsn/notes/a" -t end -C 1 | sed /^end$/d
}
store_rabbitmq() { amqp-declare-queue -u "$dsn" -d -q notes && amqp-publish -u "$dsn" -p -r notes -b kept; }
read_rabbitmq() {
	amqp-declare-queue -u "$dsn" -d -q notes >/dev/null || return
	# Reading takes the message off the queue, so it is put back. Exit code 2 is an empty queue.
	if amqp-get -u "$dsn" -q notes; then store_rabbitmq >/dev/null; else [ $? = 2 ]; fi
}
s3() {
	curl -sS --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
		-H x-amz-content-sha256:UNSIGNED-PAYLOAD "$@"
}
store_s3() { s3 -f -X PUT -d kept "$dsn/test/note"; }
read_s3() { reply=$(s3 "$dsn/test/note") && case $reply in *NoSuchKey*) ;; *) echo "$reply" ;; esac }
for name in garage minio; do
	eval "store_$name() { store_s3; }; read_$name() { read_s3; }"
done
store_mysql() { clients mariadb "$dsn" kept; }
read_mysql() { clients mariadb "$dsn"; }
for name in mariadb memcached mongodb nats; do
	eval "store_$name() { clients $name \"\$dsn\" kept; }; read_$name() { clients $name \"\$dsn\"; }"
done

expect() {
	note=$("read_$service")
	[ "$note" = "$1" ] || { echo "want \"$1\", found \"$note\"" && exit 1; }
}

for step; do
	echo "step: $step"
	case $step in
	store) "store_$service" >/dev/null ;;
	stored) expect kept ;;
	gone) expect "" ;;
	restart | reset) curl -sS --fail-with-body --unix-socket "$SCRATCH_CONTROL" -X POST "http://scratch/$step" ;;
	*) exit 2 ;;
	esac
done
echo "all steps passed"

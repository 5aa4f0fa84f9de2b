#!/usr/bin/env bash
# Runs a NATS server and three hubs on this machine, until Ctrl-C. Their data stays in the directory given, for the next run.
set -euo pipefail
sandhub=$1 dir=$2
port=${PORT:-7801}
nats=$((port + 3))
mkdir -p "$dir"
[ -s "$dir/token" ] || (umask 077 && head -c 24 /dev/urandom | base64 | tr +/ -_ >"$dir/token")
SANDHUB_TOKEN=$(cat "$dir/token")
export SANDHUB_TOKEN

# Each program gets its own process group, so that Ctrl-C does not end NATS before the hubs have saved to it.
set -m
"$(go tool -n nats-server)" --jetstream --store_dir "$dir/nats" --addr 127.0.0.1 --port "$nats" >"$dir/nats.log" 2>&1 &
server=$! hubs=()
stop() {
	kill "${hubs[@]}" 2>/dev/null || true
	for hub in "${hubs[@]}"; do wait "$hub" || true; done
	kill "$server" 2>/dev/null || true
	wait
}
trap stop EXIT
trap exit INT TERM

# await NAME PID TEXT waits until a program has logged that it is ready.
await() {
	until grep -qs "$3" "$dir/$1.log"; do
		kill -0 "$2" 2>/dev/null || { cat "$dir/$1.log" >&2; exit 1; }
		sleep 0.1
	done
}

await nats "$server" "Server is ready"
for name in a b c; do
	address=127.0.0.1:$((port + ${#hubs[@]}))
	rm -f "$dir/$name.log"
	"$sandhub" serve --cluster "nats://127.0.0.1:$nats" --node-name "$name" --listen "$address" --data-dir "$dir/$name" \
		--first-uid $((2000000000 + ${#hubs[@]} * 1000000)) >"$dir/$name.log" 2>&1 &
	hubs+=($!)
	await "$name" $! "http://$address"
	echo "$name: http://$address, process $!, log in $dir/$name.log"
done
printf '\n  export SANDHUB_URL=http://127.0.0.1:%s SANDHUB_TOKEN=$(cat %q)\n  %q cluster\n\n' "$port" "$dir/token" "$sandhub"
wait "$server"

#!/usr/bin/env bash
# Writes first-release.tar.gz, with the binary of commit d04b13a as its argument. It has the directory "data" as that
# hub left it, and its answers to the calls that a later hub must answer in the same way.
set -euo pipefail
archive=$(realpath "$(dirname "$0")")/first-release.tar.gz binary=$(realpath "$1")
cd "$(mktemp -d)"
chmod 755 .
mkdir answers
"$binary" serve --data-dir data --listen 127.0.0.1:0 >/dev/null &
until [ -s data/url ]; do sleep 0.1; done
call() { curl -fsS -H "Authorization: Bearer $(<data/token)" -d "${3:-{\}}" "${@:4}" "$(<data/url)/v1/tools/$2?workspace=$1"; }

call default write '{"path": "note", "content": "in default\n"}'
call default workspace_create '{"name": "café", "env": {"GREETING": "hello"}, "idle_timeout_ms": 123000, "network": ["*.example.com"], "limits": {"memory_mb": 777, "disk_mb": 555}}'
call default workspace_create '{"name": "offline", "network": "none"}'
w=caf%C3%A9
call $w exec '{"cmd": "mkdir -p src empty; echo one >src/a; echo gone >src/b; printf \\\\0\\\\377 >binary; echo echo ran >run; chmod 750 run; ln -s src/a link; echo home >~/.rc; touch -d @1000000000 src/a"}'
call $w tree_create '{"name": "side"}'
call $w exec '{"tree": "side", "cmd": "echo two >>src/a; rm src/b; echo new >src/c; echo side >~/.rc"}'
call $w skill_save '{"name": "greet", "description": "Greets.", "cmd": "echo $GREETING $who", "params": {"who": "a name"}}'
call $w kernel_run '{"kernel": "notes", "code": "x = 1"}'
call $w exec '{"cmd": "echo $MARK; sleep 600", "env": {"MARK": "started"}, "detach": true}'
call $w process_wait '{"id": "p1", "pattern": "started"}'
call $w exec '{"cmd": "exit 3"}'
call $w token_create '{"name": "reader", "read_only": true}' >answers/token_create
call $w exec '{"cmd": "echo once >>keyed; wc -l <keyed"}' -H 'Idempotency-Key: first'
call $w tree_diff '{"name": "side"}' >answers/tree_diff
for tool in workspace_info tree_list skill_list token_list; do call $w $tool >answers/$tool; done
call $w history '{"tool": "exec"}' >answers/history
kill $!
wait
tar --exclude data/drivers --exclude data/scratch --owner 0 --group 0 --numeric-owner -czf "$archive" data answers

#!/bin/sh
# Starts a driver on the right interpreter. It runs in the sandbox, in the tree's working directory.
drivers=${0%/*}
mode=$1
shift

python=python3
find_python() {
	if [ -x .venv/bin/python ]; then
		export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
		python=$VIRTUAL_ENV/bin/python
	elif [ -L .venv/bin/python ]; then
		echo "sandhub: .venv is not used, since its interpreter $(readlink .venv/bin/python) is not in the sandbox; recreate it, or start the hub with --mount" >&2
	fi
}

enter() { [ -z "$1" ] || cd -- "$1" || exit; }

case $mode in
python)
	find_python
	workdir=$PWD
	enter "$1"
	# -u also unbuffers the stdio of C code, so all of its output is written before a cell ends.
	exec "$python" -u "$drivers/python.py" ${1:+"$workdir"}
	;;
interpreter)
	find_python
	exec "$python" "$@"
	;;
javascript)
	enter "$1"
	# Stopping a busy loop unwinds Node's own frames too, which the async hooks checks mistake for corruption.
	exec node --no-force-async-hooks-checks "$drivers/node.cjs"
	;;
bash)
	enter "$1"
	BASH_ENV=$drivers/bash.sh exec bash -s <&3
	;;
jupyter)
	find_python
	enter "$1"
	for candidate in "$python" python3 /usr/bin/python3; do
		if (cd / && "$candidate" -c 'import importlib.util as u; exit(not u.find_spec("jupyter_client"))') 2>/dev/null; then
			exec "$candidate" -u "$drivers/relay.py" "$2"
		fi
	done
	echo "No Python in the sandbox has jupyter_client, which Jupyter kernels need: pip install jupyter_client" >&2
	exit 1
	;;
languages)
	{ [ -x .venv/bin/python ] || command -v python3; } >/dev/null && echo python
	command -v node >/dev/null && echo javascript
	command -v bash >/dev/null && echo bash
	prefix=$(command -v python3)
	IFS=:
	for dir in $JUPYTER_PATH .venv/share/jupyter "$HOME/.local/share/jupyter" "${prefix%/bin/*}/share/jupyter" /usr/local/share/jupyter /usr/share/jupyter; do
		for spec in "$dir"/kernels/*/kernel.json; do
			[ -f "$spec" ] && spec=${spec%/*} && echo "${spec##*/}"
		done
	done
	exit 0
	;;
esac

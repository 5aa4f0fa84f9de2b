#!/bin/sh
# Commands in this sandbox are root already, and there is no other user. So this sudo simply runs its command.
while [ $# -gt 0 ]; do
	case $1 in
	--) shift && break ;;
	-[ugpCDT] | -[EHnS][ug] | --user | --group) shift 2 ;;
	-i | --login) cd || exit; shell=$(command -v bash || echo sh) && shift ;;
	-s | --shell) shell=$(command -v bash || echo sh) && shift ;;
	-*) shift ;;
	*) break ;;
	esac
done
while [ $# -gt 0 ]; do
	case $1 in
	[A-Za-z_]*=*) export "${1?}" && shift ;;
	*) exec "$@" ;;
	esac
done
[ -z "${shell-}" ] || exec "$shell"

# shellcheck shell=bash
# The bash driver. Bash reads this file first, and then the hub's requests as its script.
# Answers go to descriptor 250, which cells do not see.
__sandhub_drivers=${BASH_ENV%/*}
__sandhub_save_end='# the end of a save in format 1'
__sandhub_start_directory=${__sandhub_revival:-$PWD}
unset BASH_ENV
if [[ ${__sandhub_revival-} ]]; then
	exec 250>&0 3>&-
else
	exec 250>&3 3>&-
	exec 252>&1 253>&2 # for a shell that takes over after a fatal error
fi
shopt -s expand_aliases
__sandhub_running=''
__sandhub_ending=''
__sandhub_options=''
__sandhub_ending_options=''
__sandhub_exit_trap=''

__sandhub_send() { builtin printf '%s\n' "$1" >&250; }

__sandhub_read() {
	local LC_ALL=C
	IFS='' builtin read -r -N "$1" __sandhub_code
}

# Encodes its argument as a JSON string, and stores that in __sandhub_json.
__sandhub_quote() {
	local text=${1//\\/\\\\}
	text=${text//\"/\\\"}
	text=${text//$'\n'/\\n}
	text=${text//$'\t'/\\t}
	__sandhub_json=\"${text//[[:cntrl:]]/?}\"
}

__sandhub_trap_interrupt() { builtin trap '{ __sandhub_abandon interrupted 130; } 2>/dev/null' INT; }

# Is trap, but keeps the shell's own EXIT trap, which runs that of the cells. A DEBUG or RETURN trap is kept from firing in here.
trap() {
	{
		local __sandhub_signals=" ${*:2} " __sandhub_action=${1-}
		[[ $__sandhub_action != -- ]] || __sandhub_action=${2-}
		if [[ $__sandhub_action != -* && $__sandhub_action && ${__sandhub_signals^^} =~ \ (DEBUG|RETURN)\  ]]; then
			[[ $1 != -- ]] || shift
			builtin set -- "case \${FUNCNAME-} in trap) ;; *) $1"$'\n;; esac' "${@:2}"
		fi
		builtin trap "$@" 2>&254 || return
		[[ $BASHPID == "$$" && $__sandhub_action != -[lpP] && " ${*^^} " =~ \ (EXIT|0)\  ]] || return 0
		[[ $(builtin trap -p EXIT) != *__sandhub_on_exit* ]] || return 0
		__sandhub_exit_trap=${__sandhub_action#-}
		(($# > 1)) || __sandhub_exit_trap=''
		builtin trap '{ __sandhub_on_exit $?; } 2>/dev/null' EXIT
	} 254>&2 2>/dev/null
}
declare -ft trap # or else bash would undo those two traps at its return

# Runs the cells' EXIT trap with an exit code, where its own exit ends nothing else.
__sandhub_run_exit_trap() {
	[[ -z $__sandhub_exit_trap ]] || (
		(builtin exit "$1") && :
		builtin eval "$__sandhub_exit_trap"
	) >&252 2>&253 || :
	__sandhub_exit_trap=''
}

# bash exits at an error of expansion, whatever the traps. A new shell then takes over this process and its state.
__sandhub_on_exit() {
	if [[ $BASHPID != "$$" || ! $__sandhub_running || $1 == 0 || $__sandhub_code == *'builtin exit'* ]]; then
		__sandhub_run_exit_trap "$1"
		return 0
	fi
	# shellcheck source=revive.sh
	builtin source "$__sandhub_drivers/revive.sh"
	__sandhub_revive "$1"
}

__sandhub_begin() {
	__sandhub_trap_interrupt # an earlier cell may have set a trap of its own
	builtin trap '{ __sandhub_on_exit $?; } 2>/dev/null' EXIT
	__sandhub_running=1
	__sandhub_ending=''
	__sandhub_line=0
	__sandhub_command=''
	# Under set -e, bash exits at a syntax error, and no trap can prevent that.
	if [[ $__sandhub_options == *e* || $__sandhub_code == *'set -'* ]]; then
		"$BASH" -O extglob -n <<<"$__sandhub_code" 250>&- || __sandhub_code='exit 2'
	fi
	[[ -z $__sandhub_options ]] || builtin set "-$__sandhub_options"
	{ __sandhub_send '{"type":"began"}'; } 2>/dev/null
}

# Skips the rest of the cell: under extdebug, a DEBUG trap that returns 2 makes each function and
# sourced file return. The arguments are the cell's status and exit code.
__sandhub_abandon() {
	[[ $__sandhub_running && $BASHPID == "$$" && -z $__sandhub_ending ]] || return 0
	__sandhub_ending=$1
	__sandhub_exit=$2
	if [[ $- == *e* ]]; then
		__sandhub_ending_options=e
		builtin set +e
	fi
	builtin shopt -s extdebug
	builtin trap '__sandhub_skip' DEBUG
}

__sandhub_skip() { [[ ${BASH_SOURCE[-1]} != /dev/fd/251 ]] || return 2; }

__sandhub_failed() {
	if [[ -z $__sandhub_ending && ${BASH_SOURCE[1]-} == /dev/fd/251 ]]; then
		__sandhub_line=$2
		__sandhub_command=$3
	fi
	[[ $- != *e* ]] || __sandhub_abandon error "$1"
}

# exit ends the cell, not the kernel.
exit() {
	local code=${1:-$?}
	[[ $BASHPID == "$$" && $code =~ ^-?(0|[1-9][0-9]{0,8})$ ]] || builtin exit "$code"
	__sandhub_abandon error $((code & 255))
}

__sandhub_end() {
	local code=${__sandhub_end_code:-$1} status=error error=''
	__sandhub_end_code=''
	__sandhub_running=''
	__sandhub_options=${-//[^evx]/}$__sandhub_ending_options
	__sandhub_ending_options=''
	builtin set +evx
	if [[ $__sandhub_ending ]]; then
		builtin trap - DEBUG
		builtin shopt -u extdebug
		builtin set -E
		status=$__sandhub_ending
		code=$__sandhub_exit
	fi
	if [[ $code == 0 ]]; then
		status=ok
	elif [[ $status == error ]]; then
		if [[ $code == 2 && $__sandhub_line == 0 ]]; then # no command failed, so it may be a syntax error
			__sandhub_command=$(LC_ALL=C "$BASH" -O extglob -n <<<"$__sandhub_code" 2>&1 250>&-)
			__sandhub_command=${__sandhub_command#*: }
			[[ ! $__sandhub_command =~ ^line\ ([0-9]+) ]] || __sandhub_line=${BASH_REMATCH[1]}
		fi
		__sandhub_quote "${__sandhub_command:0:1000}"
		error=',"error":{"name":"ExitStatus","message":"exit code '$code'","traceback":'$__sandhub_json',"line":'$__sandhub_line'}'
	fi
	__sandhub_send '{"type":"done","status":"'$status'","exit_code":'"$code$error}"
}

__sandhub_answer() { __sandhub_send '{"type":"done","answer":'"$1}"; }

__sandhub_variables() {
	local __sandhub_name __sandhub_list='' __sandhub_kind __sandhub_all
	while builtin read -r __sandhub_name; do
		[[ $__sandhub_name == __sandhub_* || $__sandhub_predefined == *$'\n'$__sandhub_name$'\n'* ]] && continue
		__sandhub_kind=string
		__sandhub_all="${__sandhub_name}[*]"
		[[ $(builtin declare -p "$__sandhub_name") == 'declare -'[aA]* ]] && __sandhub_kind=array
		__sandhub_all=${!__sandhub_all-}
		__sandhub_quote "${__sandhub_all:0:200}"
		__sandhub_list+=',{"name":"'$__sandhub_name'","type":"'$__sandhub_kind'","summary":'$__sandhub_json'}'
	done < <(builtin compgen -v)
	while builtin read -r __sandhub_name; do
		[[ $__sandhub_name == __sandhub_* || $__sandhub_name == exit || $__sandhub_name == trap ]] && continue
		__sandhub_quote "$__sandhub_name"
		__sandhub_list+=',{"name":'$__sandhub_json',"type":"function","summary":""}'
	done < <(builtin compgen -A function)
	__sandhub_answer '{"variables":['"${__sandhub_list#,}]}"
}

__sandhub_complete() {
	local word=${__sandhub_code##*[[:space:]\;\|\&\(\)\<\>=\"\'\$\{]} kind=-f match list='' count=0 truncated=false
	local before=${__sandhub_code%"$word"} at_command=$'(^|[;|&(\n])[[:space:]]*$'
	if [[ $before == *\$ || $before == *\$\{ ]]; then
		kind=-v
	elif [[ $before =~ $at_command && $word != */* ]]; then
		kind=-c
	fi
	while IFS='' builtin read -r match; do
		if ((++count > 500)); then
			truncated=true
			continue
		fi
		__sandhub_quote "$match"
		[[ $match == __sandhub_* ]] || list+=,$__sandhub_json
	done < <(builtin compgen "$kind" -- "$word" | sort -u | head -n 501)
	__sandhub_answer '{"matches":['"${list#,}"'],"start":'${#before}',"end":'${#__sandhub_code}',"truncated":'$truncated'}'
}

__sandhub_inspect() {
	local word=${__sandhub_code##*[^[:alnum:]_.-]} text
	text=$(builtin declare -p -- "$word" || builtin type -- "$word")
	((${#text} <= 20000)) || text=${text:0:20000}$'\n[... the rest is cut ...]'
	__sandhub_quote "$text"
	__sandhub_answer '{"text":'"$__sandhub_json}"
}

__sandhub_save() {
	# shellcheck source=save.sh
	builtin source "$__sandhub_drivers/save.sh"
	__sandhub_find_lost
	__sandhub_write_save "$__sandhub_code"
}

# Is __sandhub_save for a shell that goes on. A subshell prints, since that changes options and traps.
__sandhub_capture() {
	# shellcheck source=save.sh
	builtin source "$__sandhub_drivers/save.sh"
	__sandhub_find_lost
	(__sandhub_write_save "$__sandhub_code") || :
}

# Exports the named variable with the value in __sandhub_code, or with a second argument unsets it, unless a cell has changed it.
__sandhub_set_variable() {
	local __sandhub_now=''
	[[ ! -v $1 ]] || __sandhub_now=${!1@A}
	[[ $__sandhub_now == "${__sandhub_initial[$1]-}" ]] || return 0
	if (($# > 1)); then
		builtin unset -v "$1" "__sandhub_initial[$1]" || :
		return 0
	fi
	builtin export "$1=$__sandhub_code" || return 0
	__sandhub_initial[$1]=${!1@A}
	__sandhub_predefined+=$1$'\n'
}

# Exports a variable until __sandhub_end_override.
__sandhub_override() {
	local __sandhub_step="builtin unset -v $1"
	if [[ -v $1 ]]; then
		__sandhub_step="builtin export $1=${!1@Q}"
		[[ ${!1@a} == *x* ]] || __sandhub_step+="; builtin export -n $1"
	fi
	builtin export "$1=$__sandhub_code" || return 0
	__sandhub_undo+=$__sandhub_step$'\n'
}

__sandhub_end_override() {
	builtin eval "${__sandhub_undo-}" || :
	__sandhub_undo=''
}

# Succeeds if the save is whole.
__sandhub_open_save() {
	__sandhub_lost=''
	__sandhub_outcome='"error":{"name":"Error","message":"the save is damaged"}'
	[[ $(<"$__sandhub_code") == *$'\n'"$__sandhub_save_end" ]] || return 1
	__sandhub_outcome='"status":"ok"'
}

__sandhub_restored() { __sandhub_send '{"type":"restoring","lost":['"$__sandhub_lost],$__sandhub_outcome}"; }

set -E
builtin trap '{ __sandhub_failed $? $LINENO "$BASH_COMMAND"; } 2>/dev/null' ERR
__sandhub_trap_interrupt
__sandhub_predefined=$'\n'$(compgen -v)$'\nBASH_REMATCH\nFUNCNAME\nPIPESTATUS\nOLDPWD\nBASH_EXECUTION_STRING\n'
declare -A __sandhub_initial
for __sandhub_name in $__sandhub_predefined; do
	__sandhub_initial[$__sandhub_name]=${!__sandhub_name@A}
done
if [[ ${__sandhub_revival-} ]]; then
	# Descriptor 251 has the earlier shell's state. The line that ends its cell is the next one on the socket.
	unset __sandhub_revival
	{ builtin source /dev/fd/251 </dev/null >/dev/null; } 2>/dev/null
	exec 251<&-
else
	__sandhub_send '{"type":"ready"}'
fi

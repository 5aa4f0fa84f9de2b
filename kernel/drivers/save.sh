# shellcheck shell=bash
# Saves the bash kernel's state as a script, which a later kernel reads with source.
# The driver reads this file when it is asked to save.

# Prints the variables that cells have set, changed or unset. The others follow the environment of the later kernel.
__sandhub_print_variables() {
	local __sandhub_name __sandhub_line __sandhub_declared='^declare -[a-zA-Z-]+ ([A-Za-z_][A-Za-z0-9_]*)$'
	for __sandhub_name in "${!__sandhub_initial[@]}"; do
		if ! __sandhub_is_volatile "$__sandhub_name" && [[ ${!__sandhub_name@A} != "${__sandhub_initial[$__sandhub_name]}" ]]; then
			builtin printf 'unset %s\n' "$__sandhub_name"
			builtin declare -p "$__sandhub_name"
		fi
	done
	while builtin read -r __sandhub_name; do
		[[ ${__sandhub_initial[$__sandhub_name]+set} ]] || __sandhub_is_volatile "$__sandhub_name" || builtin declare -p "$__sandhub_name"
	done < <(
		builtin compgen -v
		# compgen leaves out a variable that has been declared, but has no value yet.
		builtin declare -p | while IFS='' builtin read -r __sandhub_line; do
			[[ $__sandhub_line =~ $__sandhub_declared ]] && builtin printf '%s\n' "${BASH_REMATCH[1]}"
		done
	)
}

__sandhub_is_volatile() {
	case $1 in
	BASH_ALIASES | BASH_ARG[CV] | BASH_ARGV0 | BASH_CMDS | BASH_COMMAND | BASH_EXECUTION_STRING | BASH_LINENO | BASH_MONOSECONDS) ;;
	BASH_REMATCH | BASH_SOURCE | BASH_SUBSHELL | BASH_TRAPSIG | BASH_VERSINFO | BASH_VERSION | POSIXLY_CORRECT) ;;
	__sandhub_* | _ | BASH | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK | EPOCH*TIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS) ;;
	HISTCMD | LINENO | OLDPWD | PIPESTATUS | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
	*) return 1 ;;
	esac
}

__sandhub_print_functions() {
	local __sandhub_name
	builtin printf 'builtin shopt -s extglob\n' # a function may have been parsed with it
	while IFS='' builtin read -r __sandhub_name; do
		[[ $__sandhub_name == __sandhub_* || $__sandhub_name == exit || $__sandhub_name == trap ]] || builtin declare -fp -- "$__sandhub_name"
	done < <(builtin compgen -A function)
}

__sandhub_print_directories() {
	local __sandhub_index __sandhub_from='' __sandhub_to=$PWD
	if [[ $PWD/ == "$__sandhub_start_directory"/* ]]; then # a branch can have its files at another path
		# shellcheck disable=SC2016
		__sandhub_from='"$__sandhub_start_directory"'
		__sandhub_to=${PWD#"$__sandhub_start_directory"}
	fi
	builtin printf "builtin cd -- %s%q || __sandhub_lost='\"working directory\"'\n" "$__sandhub_from" "$__sandhub_to"
	for ((__sandhub_index = ${#DIRSTACK[@]} - 1; __sandhub_index > 0; __sandhub_index--)); do
		builtin printf 'builtin pushd -n -- %q\n' "${DIRSTACK[__sandhub_index]}"
	done
	[[ -z ${OLDPWD-} ]] || builtin printf 'OLDPWD=%q\n' "$OLDPWD"
}

# The limit on file locks is left out, since the hub uses it to find a kernel's processes.
__sandhub_print_limits() {
	local __sandhub_limit
	for __sandhub_limit in c d f n s t v; do
		builtin printf 'builtin ulimit -S -%s %s\n' "$__sandhub_limit" "$(builtin ulimit -S -"$__sandhub_limit")"
	done
}

# Records the options and the traps, and then makes the shell fit to print its state.
__sandhub_prepare_to_print() {
	__sandhub_settings=$(builtin shopt -p; builtin set +o)
	builtin set +ua +o posix
	builtin shopt -u nocasematch
	__sandhub_traps=$(builtin trap -p ERR {1,{3..31}})
	# A later release may have another trap of its own.
	[[ $__sandhub_traps != *__sandhub_failed* ]] || __sandhub_traps=$(builtin trap -p {1,{3..31}})
	builtin trap - ERR
}

__sandhub_closes_on_exec() {
	local __sandhub_flags
	{ builtin read -r _ && IFS=$' \t' builtin read -r _ __sandhub_flags; } <"/proc/$$/fdinfo/$1" && ((__sandhub_flags & 02000000))
}

__sandhub_print_state() {
	__sandhub_print_variables
	__sandhub_print_directories
	__sandhub_print_functions
	builtin printf '%s\n' "$__sandhub_traps"
	builtin printf '__sandhub_exit_trap=%q\n' "$__sandhub_exit_trap"
	__sandhub_print_limits
	builtin umask -p
	builtin printf '__sandhub_options=%q\n' "$__sandhub_options"
	builtin printf '%s\n' "$__sandhub_settings"
	[[ -z ${__sandhub_arguments+set} ]] || builtin printf 'builtin set -- %s\n' "$__sandhub_arguments"
	builtin alias -p # last, so that no alias changes the lines above
	builtin printf '%s\n' "$__sandhub_save_end"
}

# Lists, in __sandhub_lost, the jobs and the open descriptors, which end with this shell.
__sandhub_find_lost() {
	local __sandhub_line __sandhub_fd
	__sandhub_lost=''
	while IFS='' builtin read -r __sandhub_line; do
		[[ $__sandhub_line == \[* ]] || continue
		__sandhub_quote "job ${__sandhub_line##*  }"
		__sandhub_lost+=,$__sandhub_json
	done < <(builtin jobs -r)
	for __sandhub_fd in {3..62}; do
		[[ -e /proc/$$/fdinfo/$__sandhub_fd ]] || continue
		__sandhub_closes_on_exec "$__sandhub_fd" || __sandhub_lost+=",\"descriptor $__sandhub_fd\"" # bash's own do
	done
	[[ /proc/$$/fd/1 -ef /proc/$$/fd/252 ]] || __sandhub_lost+=',"redirection of stdout"'
}

__sandhub_write_save() {
	__sandhub_prepare_to_print
	if __sandhub_print_state >|"$1"; then
		__sandhub_send '{"type":"done","lost":['"${__sandhub_lost#,}]}"
	else
		__sandhub_send '{"type":"done","error":{"name":"NoRoomError","message":"the save could not be written"}}'
	fi
}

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
	BASH_ENV) return 1 ;;
	__sandhub_* | _ | BASH | BASH_* | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK | EPOCH*TIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS) ;;
	HISTCMD | LINENO | OLDPWD | PIPESTATUS | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | UID) ;;
	*) return 1 ;;
	esac
}

__sandhub_print_functions() {
	local __sandhub_name
	builtin printf 'builtin shopt -s extglob\n' # a function may have been parsed with it
	while IFS='' builtin read -r __sandhub_name; do
		[[ $__sandhub_name == __sandhub_* || $__sandhub_name == exit ]] || builtin declare -fp -- "$__sandhub_name"
	done < <(builtin compgen -A function)
}

__sandhub_print_directories() {
	local __sandhub_index
	builtin printf "builtin cd -- %q || __sandhub_lost='\"working directory\"'\n" "$PWD"
	for ((__sandhub_index = ${#DIRSTACK[@]} - 1; __sandhub_index > 0; __sandhub_index--)); do
		builtin printf 'builtin pushd -n -- %q\n' "${DIRSTACK[__sandhub_index]}"
	done
	[[ -z ${OLDPWD-} ]] || builtin printf 'OLDPWD=%q\n' "$OLDPWD"
}

__sandhub_print_state() {
	local __sandhub_signal
	__sandhub_print_variables
	__sandhub_print_directories
	__sandhub_print_functions
	for __sandhub_signal in EXIT HUP QUIT USR1 USR2 PIPE ALRM TERM CHLD WINCH; do
		builtin trap -p "$__sandhub_signal"
	done
	builtin umask -p
	builtin printf '__sandhub_options=%q\n' "$__sandhub_options"
	builtin printf '%s\n' "$__sandhub_settings"
	builtin alias -p # last, so that no alias changes the lines above
	builtin printf '%s\n' "$__sandhub_save_end"
}

# Lists, in __sandhub_lost, the jobs and the open descriptors, which end with this shell.
__sandhub_find_lost() {
	local __sandhub_line __sandhub_fd __sandhub_flags
	__sandhub_lost=''
	while IFS='' builtin read -r __sandhub_line; do
		[[ $__sandhub_line == \[* ]] || continue
		__sandhub_quote "job ${__sandhub_line##*  }"
		__sandhub_lost+=,$__sandhub_json
	done < <(builtin jobs -r)
	for __sandhub_fd in {3..62}; do
		[[ -e /proc/$$/fdinfo/$__sandhub_fd ]] || continue
		{ builtin read -r _ && IFS=$' \t' builtin read -r _ __sandhub_flags; } <"/proc/$$/fdinfo/$__sandhub_fd" || continue
		((__sandhub_flags & 02000000)) || __sandhub_lost+=",\"descriptor $__sandhub_fd\"" # bash's own close on exec
	done
}

__sandhub_write_save() {
	__sandhub_settings=$(builtin shopt -p; builtin set +o)
	builtin set +u
	builtin shopt -u nocasematch
	__sandhub_find_lost
	if __sandhub_print_state >|"$1"; then
		__sandhub_send '{"type":"done","lost":['"${__sandhub_lost#,}]}"
	else
		__sandhub_send '{"type":"done","error":{"name":"Error","message":"the save could not be written"}}'
	fi
}

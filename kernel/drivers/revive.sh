# shellcheck shell=bash
# Replaces a shell that is exiting in the middle of a cell with a new one, which has its state and its children.
# The driver reads this file from its EXIT trap.

# shellcheck source=save.sh
builtin source "$__sandhub_drivers/save.sh"

# Removes the local variables of the functions that were running, which hide the global ones. The attribute t marks the global.
__sandhub_drop_locals() {
	local __sandhub_name __sandhub_depth
	for __sandhub_name in $(builtin compgen -v); do
		__sandhub_is_volatile "$__sandhub_name" || [[ -R $__sandhub_name ]] && continue
		builtin declare -gt "$__sandhub_name"
		for ((__sandhub_depth = ${#FUNCNAME[@]}; __sandhub_depth > 0; __sandhub_depth--)); do
			[[ $(builtin declare -p "$__sandhub_name") != 'declare -'*([a-zA-Z])t* ]] || break
			builtin unset -v "$__sandhub_name"
		done
		builtin declare -g +t "$__sandhub_name"
	done
}

# Finds the control socket, which a cell's redirections have moved to a descriptor that closes on exec.
__sandhub_find_socket() {
	for __sandhub_socket in 250 {10..63}; do
		[[ -S /proc/$$/fd/$__sandhub_socket ]] && { ((__sandhub_socket == 250)) || __sandhub_closes_on_exec "$__sandhub_socket"; } && return 0
	done
	return 1
}

# The argument is the exit code.
__sandhub_revive() {
	__sandhub_options=${-//[^evx]/}$__sandhub_ending_options
	builtin set +evx
	builtin trap - DEBUG
	[[ -z $__sandhub_ending ]] || builtin shopt -u extdebug
	__sandhub_run_exit_trap "$1"
	__sandhub_prepare_to_print
	__sandhub_find_socket || return 0
	__sandhub_state=$(
		IFS=$' \t\n'
		((${#FUNCNAME[@]} <= 3)) || __sandhub_drop_locals # the trap has two frames, and the cell one
		__sandhub_print_state
		builtin printf '__sandhub_end_code=%q __sandhub_ending_options=%q __sandhub_line=0 __sandhub_command=\n' "$1" "$__sandhub_options"
		builtin declare -p __sandhub_initial __sandhub_predefined
	)
	builtin export __sandhub_revival=$__sandhub_start_directory BASH_ENV=$__sandhub_drivers/bash.sh
	# bash crashes if the descriptor of its script is duplicated straight onto stdin.
	builtin exec "$BASH" -s 3<&"$__sandhub_socket" <&3 >&252 2>&253 251<<<"$__sandhub_state"
}

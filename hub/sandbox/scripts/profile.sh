# Reads what a login shell would, apart from /etc/profile, which replaces PATH. Bash runs it as BASH_ENV.
BASH_ENV=$SANDHUB_BASH_ENV
unset SANDHUB_BASH_ENV
[ -n "$BASH_ENV" ] || unset BASH_ENV
for __sandhub_file in /etc/profile.d/*.sh; do
	[ ! -r "$__sandhub_file" ] || . "$__sandhub_file"
done
for __sandhub_file in ~/.bash_profile ~/.bash_login ~/.profile; do
	if [ -r "$__sandhub_file" ]; then
		. "$__sandhub_file"
		break
	fi
done
unset __sandhub_file
[ ! -r "${BASH_ENV-}" ] || . "$BASH_ENV"

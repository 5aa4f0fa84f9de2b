#!/bin/sh
# The workspaces in /var/lib/sandhub stay, and so does their user.
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now sandhub || true
fi

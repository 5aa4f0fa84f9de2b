#!/bin/sh
# The workspaces in /var/lib/sandhub stay, and so does their user.
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now sandhub || true
fi
if [ "$1" = remove ] && [ -e /etc/apparmor.d/sandhub ]; then
	apparmor_parser --remove /etc/apparmor.d/sandhub 2>/dev/null || true # it may not be loaded
	rm /etc/apparmor.d/sandhub
fi

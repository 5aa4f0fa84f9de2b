#!/bin/sh
set -e
getent passwd sandhub >/dev/null || useradd --system --user-group --home-dir /var/lib/sandhub --no-create-home --shell /usr/sbin/nologin sandhub
# AppArmor before version 4 needs no profile, and could not read this one.
if [ -e /etc/apparmor.d/abi/4.0 ]; then
	cp /usr/share/sandhub/sandhub.apparmor /etc/apparmor.d/sandhub
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser --replace /etc/apparmor.d/sandhub || true # it says why
	fi
fi
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart sandhub || true # it says why; the package itself is installed
fi

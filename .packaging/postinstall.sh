#!/bin/sh
set -e
getent passwd sandhub >/dev/null || useradd --system --user-group --home-dir /var/lib/sandhub --no-create-home --shell /usr/sbin/nologin sandhub
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart sandhub || true # it says why; the package itself is installed
fi

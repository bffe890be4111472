#!/bin/sh
# A service that was since installed from an archive keeps its folder.
if [ "$1" = purge ] && [ ! -e /etc/systemd/system/outflow-agent.service ]; then
	rm -rf /var/lib/outflow-agent
	! id outflow-agent >/dev/null 2>&1 || userdel outflow-agent
fi

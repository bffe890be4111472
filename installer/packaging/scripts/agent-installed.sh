#!/bin/sh
# An upgrade restarts a running service. One that was stopped stays so.
if systemctl --quiet is-active outflow-agent.service 2>/dev/null; then
	/usr/bin/outflow-agent install || echo 'The service needs attention: see `outflow-agent status`.' >&2
elif [ ! -e /etc/systemd/system/outflow-agent.service ]; then
	echo 'To connect this machine to a relay: sudo outflow-agent install --token TOKEN'
fi

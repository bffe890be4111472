#!/bin/sh
# An upgrade restarts a running service. One that was stopped stays so.
if systemctl --quiet is-active outflow-relay.service 2>/dev/null; then
	/usr/bin/outflow relay install || echo 'The service needs attention: see `outflow relay status`.' >&2
fi

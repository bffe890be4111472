#!/bin/sh
# A removal, not an upgrade, is "remove" to dpkg and 0 to rpm.
case "$1" in
remove | 0) [ ! -e /etc/systemd/system/outflow-relay.service ] || [ ! -d /run/systemd/system ] || /usr/bin/outflow relay uninstall ;;
esac

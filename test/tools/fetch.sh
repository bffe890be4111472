#!/usr/bin/env bash
# Fetches the servers and independent readers that the tests use ("fetch.sh test"), or the
# benchmark's peers as well ("fetch.sh bench"), into .cache. What cannot be had is only reported:
# the tests that need it then skip, or fail under CI=true.
set -uo pipefail
cache="$(cd "$(dirname "$0")/../.." && pwd)/.cache"
mkdir -p "$cache"

# debian FILE PACKAGE...: installs the packages unless FILE, a pattern, exists.
debian() {
	compgen -G "$1" >/dev/null && return 0
	shift
	[ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || return 1
	echo "installing $*" >&2
	[ -n "${updated:-}" ] || apt-get update -qq
	updated=1
	DEBIAN_FRONTEND=noninteractive apt-get install -o DPkg::Lock::Timeout=300 -y -qq --no-install-recommends "$@" >"$cache/apt.log" 2>&1
}

# conda NAME SPEC...: makes .cache/NAME, and makes it again when the specs change.
conda() {
	local dir="$cache/$1"
	shift
	[ "$(cat "$dir/specs" 2>/dev/null)" = "$*" ] && return 0
	command -v micromamba >/dev/null || return 1
	echo "fetching $*" >&2
	rm -rf "$dir"
	micromamba create -q -y -p "$dir" -c conda-forge "$@" >"$dir.log" 2>&1 && echo "$*" >"$dir/specs"
}

missing() { echo "could not get $1: it needs $2 (logs are in .cache)" >&2; }

debian '/usr/lib/postgresql/*/bin/postgres' postgresql || conda postgres postgresql=18.6 ||
	missing PostgreSQL "root on Debian, or micromamba"
debian /usr/sbin/mariadbd mariadb-server-core mariadb-client-core || missing MariaDB "root on Debian"
debian /usr/share/i18n/locales/ja_JP locales || missing "the locale sources" "root on Debian"
conda mysql mysql-server=8.4.2 || missing MySQL micromamba
conda readers python=3.12 deltalake=1.5.0 pyarrow=23 python-duckdb=1.5.1 pytz fastavro=1.12.1 cramjam zstandard || missing "the Python readers" micromamba

purpose="${1:-test}"
for more in "$(dirname "$0")"/fetch.d/*.sh; do
	# shellcheck source=/dev/null
	[ ! -e "$more" ] || . "$more"
done

if [ "$purpose" = bench ]; then
	conda adbc python=3.10 adbc-driver-postgresql=0.11.0 importlib_resources pyarrow || missing ADBC micromamba
	conda connectorx python=3.8 connectorx=0.3.3 pyarrow || missing ConnectorX micromamba
fi

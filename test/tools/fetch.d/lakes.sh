# shellcheck shell=bash disable=SC2154 # $cache is fetch.sh's

# pinned NAME SPEC COMMAND...: runs the command with the spec, unless .cache/NAME was made from that.
pinned() {
	local dir="$cache/$1" spec="$2"
	shift 2
	[ "$(cat "$dir/specs" 2>/dev/null)" = "$spec" ] && return 0
	echo "fetching $spec" >&2
	mkdir -p "$dir" && "$@" "$spec" >"$dir.log" 2>&1 && echo "$spec" >"$dir/specs"
}

# Debian and conda-forge have neither emulator, so each comes from its makers.
pinned azurite azurite@3.37.0 npm install --prefix "$cache/azurite" --no-audit --no-fund --ignore-scripts &
azurite=$!
pinned fake-gcs github.com/fsouza/fake-gcs-server@v1.56.1 env GOBIN="$cache/fake-gcs/bin" go install -ldflags='-s -w' &
fake_gcs=$!
conda minio minio-server=2025.01.20.14.49.07 || missing MinIO micromamba
wait "$azurite" || missing Azurite "Node.js and npm"
wait "$fake_gcs" || missing fake-gcs-server Go

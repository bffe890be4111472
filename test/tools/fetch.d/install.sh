# What test/install needs: a small Debian to boot under systemd, and Wine.
if [ "$purpose" = test ]; then
	# debian_root: makes .cache/debian-root, from this machine's own mirror.
	debian_root() {
		local root="$cache/debian-root" mirror
		[ -e "$root/.complete" ] && return 0
		mirror="$(apt-get indextargets --format '$(REPO_URI)' 'Created-By: Packages' 'Codename: bookworm' | head -n 1)"
		echo "fetching a Debian root" >&2
		rm -rf "$root"
		debootstrap --variant=minbase --include=systemd,dbus bookworm "$root" ${mirror:+"$mirror"} >"$root.log" 2>&1 &&
			rm -f "$root"/var/cache/apt/archives/*.deb && touch "$root/.complete"
	}
	{ debian /usr/sbin/debootstrap debootstrap && debian /usr/bin/systemd-nspawn systemd-container && debian_root; } ||
		missing "a systemd container" "root on Debian"
	{ debian /usr/lib/wine/wine64 wine wine64 && debian /usr/bin/wixl wixl && debian /usr/bin/msibuild msitools &&
		debian /usr/bin/x86_64-w64-mingw32-gcc gcc-mingw-w64-x86-64-win32; } || missing "Wine and wixl" "root on Debian"
fi

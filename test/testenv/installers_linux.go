package testenv

import (
	"errors"
	"os"
)

// DebianRoot returns a minimal Debian with systemd, to be copied and booted with systemd-nspawn.
var DebianRoot = Shared(func() (string, error) {
	if os.Geteuid() != 0 {
		return "", missingError("a container, for lack of root,")
	}
	_, noProgram := find("systemd-nspawn", "/usr/bin/systemd-nspawn")
	_, noRoot := find("a Debian root", Cached("debian-root", ".complete"))
	return Cached("debian-root"), errors.Join(noProgram, noRoot)
})

// Wine returns the folder of wine64 and wineserver64, if wixl, msitools and a C compiler for Windows are installed as well.
var Wine = Shared(func() (string, error) {
	_, noWine := find("Wine", "/usr/lib/wine/wine64")
	_, noWixl := find("wixl", "/usr/bin/wixl")
	_, noTools := find("msitools", "/usr/bin/msibuild")
	_, noCompiler := find("MinGW", "/usr/bin/x86_64-w64-mingw32-gcc")
	return "/usr/lib/wine", errors.Join(noWine, noWixl, noTools, noCompiler)
})

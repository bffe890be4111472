// Package version names this build.
package version

// Version is set by the linker; see the Makefile.
var Version = "dev"

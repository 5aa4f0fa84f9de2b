package wire

import (
	"cmp"
	"runtime/debug"
)

// release is set by a release's build.
var release string

// Version returns the release's version, or the module's version if this is not a release build.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, cmp.Or(info, &debug.BuildInfo{}).Main.Version, "unknown")
}

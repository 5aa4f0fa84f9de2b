package wire

import (
	"cmp"
	"runtime/debug"
)

// release is set by a release's build.
var release string

// Version is this program's: a release's, or else the module's.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, cmp.Or(info, &debug.BuildInfo{}).Main.Version, "unknown")
}

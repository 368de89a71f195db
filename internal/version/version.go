// Package version says which build this is.
package version

import "runtime/debug"

// release is set by the linker.
var release string

// String returns the release, or else the module version that Go recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

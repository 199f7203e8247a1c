package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version can be set with -ldflags "-X main.version=…" where the build has no Git data.
var version string

type versionCommand struct{}

func (versionCommand) Run() error { //nolint:unparam // kong needs this signature.
	fmt.Printf("kurier %s (%s, %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}

// buildVersion returns the tag or commit that Go stamped into the binary.
func buildVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "devel"
}

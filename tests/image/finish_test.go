package image_test

import (
	"os"
	"strings"
	"testing"
	"time"
)

// imageVersion is what finish.sh gives kairos-init, whose stand-in then fails, so that nothing else runs.
func imageVersion(t *testing.T, settings ...string) string {
	t.Helper()
	b := newBuild(t)
	must(t, os.WriteFile(b.dir+"/kairos-init", []byte("#!/bin/sh\nprintf %s \"$2\" >version\nexit 1\n"), 0o755))
	b.run("finish.sh ./kairos-init", settings, false)
	return read(t, b.dir, "version")
}

func TestEachBuildHasAnImageVersionOfItsOwn(t *testing.T) {
	for _, kubernetes := range []string{"v1.34.3", "1.34.3", "v1.34.3+vendor.1"} {
		before := time.Now().Truncate(time.Second)
		got := imageVersion(t, "KUBERNETES_VERSION="+kubernetes, "TZ=XYZ-9")
		built, err := time.Parse("20060102150405", strings.TrimPrefix(got, "v1.34.3-"))
		if err != nil || built.Before(before) || built.After(time.Now()) {
			t.Errorf("%s gives %s, which does not end in the time of the build", kubernetes, got)
		}
	}
	if got := imageVersion(t, "KUBERNETES_VERSION=v1.34.3", "IMAGE_VERSION=v2.0.0"); got != "v2.0.0" {
		t.Errorf("IMAGE_VERSION became %s", got)
	}
}

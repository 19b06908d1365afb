package oldprovider

import (
	"os"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine/linux"
)

// Without one of these files, provider-kubeadm would wipe the node, or hang, after a fallback.
func TestMarkersAreCurrentOnlyWhenAllAreThere(t *testing.T) {
	f, version := Files{Disk: linux.Disk, Root: paths.Root(t.TempDir())}, domain.Version{Major: 1, Minor: 33, Patch: 4}
	for _, name := range []string{"kubeadm.init", "kubeadm.join", "post-kubeadm.init", "sentinel_kubeadmversion"} {
		if err := f.Write(version); err != nil || !f.Current(version) || f.Current(domain.Version{Major: 1, Minor: 34}) {
			t.Fatalf("after Write the markers say %s (%v)", f.Version(), err)
		}
		if err := os.Remove(f.Root.Join("opt", name)); err != nil || f.Current(version) {
			t.Errorf("%s is not written, or not missed (%v)", name, err)
		}
	}
	err := f.Remove()
	if left, _ := os.ReadDir(f.Root.Join("opt")); err != nil || len(left) > 0 {
		t.Errorf("Remove left %v (%v)", left, err)
	}
}

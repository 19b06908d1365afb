package nodefiles

import (
	"os"
	"slices"
	"testing"

	"kairos-kubeadm/internal/base/paths"
)

func TestCheckpointTellsDamageFromChangeAndUndoesBoth(t *testing.T) {
	cert, key := keyPair(t)
	_, newKey := keyPair(t)
	before := tree{caCert: cert, caKey: key, apiServer: "old", paths.AdminKubeconfig: "admin", paths.KubeletConfig: "config", paths.KubeletFlags: "flags"}
	f := nodeWith(t, before)
	must(t, f.Checkpoint(), os.Remove(onDisk(f, paths.AdminKubeconfig)))
	tree{caKey: newKey, apiServer: "new", paths.KubeletConfig: "", usersPod: "added"}.writeTo(t, f)

	damaged := []string{caKey, paths.AdminKubeconfig, paths.KubeletConfig}
	if got := f.Damaged(); !slices.Equal(got, damaged) {
		t.Errorf("damaged: got %q, want %q", got, damaged)
	}
	// The manifest comes last, when all that its pod needs is back.
	if got := f.Changed(); !slices.Equal(got, append(damaged, apiServer)) {
		t.Errorf("changed: got %q", got)
	}
	must(t, f.Restore(f.Changed()), f.DropCheckpoint())
	before[usersPod] = "added"
	wantTree(t, f, before)
}

func TestCheckpointForgetsAnEarlierOne(t *testing.T) {
	f := nodeWith(t, tree{apiServer: "pod", paths.Checkpoint + paths.BootstrapKubeconfig: "long gone"})
	must(t, f.Checkpoint())
	if changed := f.Changed(); len(changed) > 0 {
		t.Errorf("got %q", changed)
	}
}

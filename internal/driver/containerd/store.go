package containerd

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"kairos-kubeadm/internal/machine"
)

// Store is containerd's directory on the disk.
type Store struct {
	Machine machine.Machine
	Root    string
}

// StoreOf is the one that a configuration names.
func StoreOf(m machine.Machine, config []byte) Store {
	var named struct{ Root string }
	_ = toml.Unmarshal(config, &named) // We have written it.
	return Store{m, cmp.Or(named.Root, "/var/lib/containerd")}
}

// Databases are those that containerd has there: its own, and each snapshotter's.
func (s Store) Databases() []string {
	return append(s.Machine.Disk.Glob(s.Root+"/io.containerd.metadata.v1.bolt/meta.d[b]"), s.Machine.Disk.Glob(s.Root+"/io.containerd.snapshotter.v1.*/metadata.d[b]")...)
}

// LeavesNetworks reports whether pods' networks have been made since the boot, which only containerd could take down.
func (s Store) LeavesNetworks() bool { return len(s.Machine.Disk.Glob("/run/netns/cni-*")) > 0 }

// Clear has a stopped containerd begin anew, with no container and no image. The databases know each other's entries, so all go,
// and damaged last: until then it shows that there is work left. Volumes are elsewhere.
func (s Store) Clear(ctx context.Context, damaged string) error {
	// They outlive containerd, and would keep their ports and their data's locks.
	runc := []string{"--root", "/run/containerd/runc/k8s.io"}
	running, _ := s.Machine.Run(ctx, "runc", append(runc, "list", "--quiet")...) // After a boot there is no such directory.
	for id := range strings.FieldsSeq(running) {
		if _, err := s.Machine.Run(ctx, "runc", append(runc, "delete", "--force", id)...); err != nil {
			return err
		}
	}
	disk := s.Machine.Disk
	// The pods' addresses were never given back. Those whose networks still exist stay taken.
	if !s.LeavesNetworks() {
		if err := disk.Remove("/var/lib/cni/networks"); err != nil {
			return err
		}
	}
	for _, database := range append(slices.DeleteFunc(s.Databases(), func(path string) bool { return path == damaged }), damaged) {
		if err := disk.Remove(filepath.Join(filepath.Dir(database), "snapshots")); err != nil {
			return err
		}
		if err := disk.Move(database, database+".set-aside"); err != nil {
			return err
		}
	}
	return nil
}

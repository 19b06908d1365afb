package hardening

import (
	"bytes"
	"errors"
	"syscall"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
)

type unreadable struct{ machine.Files }

func (unreadable) ReadFile(string) ([]byte, error) { return nil, syscall.EIO }

func TestAKeyThatCannotBeReadIsNotReplaced(t *testing.T) {
	disk, cluster := linux.Under(t.TempDir()), domain.Document{}
	cluster.Set(map[string]any{domain.EncryptionFlag: domain.EncryptionConfig}, "apiServer", "extraArgs")
	found := func(disk machine.Disk) error {
		return PrepareAPIServer(t.Context(), &concern.Node{Machine: machine.Machine{Disk: disk}}, nil, cluster)
	}
	err := found(disk)
	first := disk.Content(domain.EncryptionConfig)
	if err != nil || len(encryption.Key(first)) != 32 {
		t.Fatalf("got %q, %v", first, err)
	}
	if err := found(machine.Disk{Files: unreadable{disk.Files}}); !errors.Is(err, syscall.EIO) || !bytes.Equal(first, disk.Content(domain.EncryptionConfig)) {
		t.Errorf("the second attempt has replaced the key, or has hidden the failure: %v", err)
	}
}

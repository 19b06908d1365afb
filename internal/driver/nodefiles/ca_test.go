package nodefiles

import (
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/machine/linux"
)

func TestPlaceCAResumesAndReplacesNothing(t *testing.T) {
	own, errOwn := pki.NewCA(time.Now())
	other, errOther := pki.NewCA(time.Now())
	files := Files{Disk: linux.Under(t.TempDir()), Layout: Layout{CertificatesDir: paths.PKI}}
	if err := errors.Join(errOwn, errOther, files.PlaceCA(own)); err != nil {
		t.Fatal(err)
	}
	certificate, key := files.caPaths()
	for _, lost := range []string{"", certificate, key} {
		_ = os.Remove(onDisk(files, lost))
		if err := files.PlaceCA(other); !errors.Is(err, ErrOtherCA) {
			t.Errorf("without %q, placing another CA gave %v", lost, err)
		}
		if err := files.PlaceCA(own); err != nil {
			t.Fatal(err)
		}
		if got, err := files.CA(); err != nil || !reflect.DeepEqual(got, own) {
			t.Errorf("without %q, the CA did not come back whole (%v)", lost, err)
		}
	}
	if info, err := os.Stat(onDisk(files, key)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the key: %v, %v", info, err)
	}
}

package updatefile_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"aead.dev/minisign"
	"filippo.io/age"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/updatefile"
)

// forSpares has cp1 by its serial number or MAC address, and till by its MAC address.
func forSpares(t testing.TB) (sealed []byte, key *age.X25519Identity) {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	var b bytes.Buffer
	sealer := updatefile.NewSealer(&b)
	if err := errors.Join(
		sealer.AddSpare(updatefile.Enrolment{Site: "quay", Name: "cp1", CloudConfig: "hush-cp1"}, key.Recipient(), updatefile.BySerial("../Pf 3/k"), updatefile.ByMAC("52:54:00:ab:cd:01")),
		sealer.AddSpare(updatefile.Enrolment{Site: "quay", Name: "till", CloudConfig: "hush-till"}, key.Recipient(), updatefile.ByMAC("52:54:00:ab:cd:02")),
		sealer.Close(),
	); err != nil {
		t.Fatal(err)
	}
	return b.Bytes(), key
}

func enrolling(t testing.TB, sealed []byte) (updatefile.Head, *bytes.Reader) {
	t.Helper()
	_, key, err := minisign.GenerateKey(rand.NewChaCha8([32]byte{}))
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	head, err := updatefile.Write(&file, key, updatefile.Contents{Fleet: "shops", Serial: 1, Created: time.Unix(1e9, 0), Enrols: true, Configs: bytes.NewReader(sealed)})
	if err != nil {
		t.Fatal(err)
	}
	return head, bytes.NewReader(file.Bytes())
}

func TestASpareTakesOnlyItsOwnCloudConfig(t *testing.T) {
	sealed, key := forSpares(t)
	if bytes.Contains(sealed, []byte("hush")) {
		t.Error("a cloud-config is not encrypted")
	}
	head, file := enrolling(t, sealed)
	serial, first, second := updatefile.BySerial(" ../pF 3/K\n"), updatefile.ByMAC("52:54:00:AB:CD:01"), updatefile.ByMAC("52:54:00:ab:cd:02")
	for _, tt := range []struct {
		name          string
		marks         []updatefile.Mark
		want, refusal string
	}{
		{"a serial number in another case", []updatefile.Mark{serial}, "hush-cp1", ""},
		{"both of its marks", []updatefile.Mark{serial, first}, "hush-cp1", ""},
		{"its second card", []updatefile.Mark{updatefile.ByMAC("52:54:00:00:00:09"), second}, "hush-till", ""},
		{"the marks of two machines", []updatefile.Mark{serial, second}, "", "both quay/cp1 and quay/till"},
		{"a part of a serial number", []updatefile.Mark{updatefile.BySerial("k")}, "", "no cloud-config for this machine"},
		{"no mark", nil, "", "no cloud-config for this machine"},
	} {
		got, err := head.Enrolment(file, key.String(), tt.marks...)
		if got.CloudConfig != tt.want || (err == nil) != (tt.refusal == "") || err != nil && !strings.Contains(err.Error(), tt.refusal) {
			t.Errorf("%s: got %+v, %v", tt.name, got, err)
		}
	}
	member := domain.ClusterContext{Role: domain.RoleWorker, Token: "token", Update: &domain.Update{Site: "quay"}}
	if got, err := head.CloudConfig(file, member, "till"); got != nil || err != nil {
		t.Errorf("a member of that name gets %q, %v", got, err)
	}
}

// FuzzEnrolment signs whatever it is given, so that the entries are read.
func FuzzEnrolment(f *testing.F) {
	sealed, key := forSpares(f)
	f.Add(sealed, "52:54:00:ab:cd:02")
	f.Fuzz(func(t *testing.T, sealed []byte, mac string) {
		if len(sealed) == 0 {
			return
		}
		head, file := enrolling(t, sealed)
		if got, err := head.Enrolment(file, key.String(), updatefile.ByMAC(mac)); err == nil && got.CloudConfig != "hush-"+got.Name {
			t.Errorf("got %+v, which was never sealed", got)
		}
	})
}

package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
)

const (
	ourCluster   = "1a2b3c4d-0000-4000-8000-000000000000"
	otherCluster = "ffffffff-0000-4000-8000-000000000000"
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// sampleJob has members that hold their own names.
func sampleJob(t *testing.T, clusterID string, created time.Time) Job {
	t.Helper()
	job := Job{
		Keep: 3, Snapshot: func(path string) error { return os.WriteFile(path, []byte(SnapshotMember), 0o600) },
		Manifest: Manifest{
			Created: created, Node: "cp1", ClusterID: clusterID, Version: domain.Version{Major: 1, Minor: 34, Patch: 3},
			ControlPlanes: map[string]string{"cp1": "192.0.2.11:6443"},
			Cluster:       domain.Document{"controlPlaneEndpoint": "192.0.2.1:6443"}, Kubelet: domain.Document{"cgroupDriver": "systemd"},
		},
	}
	members := []string{FileMember("/etc/kubernetes/encryption.yaml")}
	for _, key := range SharedKeys {
		members = append(members, KeysFolder+key)
	}
	for _, member := range members {
		path := filepath.Join(t.TempDir(), "file")
		check(t, os.WriteFile(path, []byte(member), 0o600))
		job.Files = append(job.Files, Source{member, path})
	}
	return job
}

func verify(archive []byte, identity string) error {
	reader, err := Open(bytes.NewReader(archive), strings.NewReader(identity))
	if err != nil {
		return err
	}
	return reader.Verify()
}

// The fixture is what the first release wrote. It is never made again: backups outlive releases.
func TestFormat1AlwaysOpens(t *testing.T) {
	reader := must(Open(bytes.NewReader(must(os.ReadFile("testdata/format-1.tar.gz"))), nil))
	dir := t.TempDir()
	check(t, reader.Unpack(linux.Disk, dir))
	got := reader.Manifest
	got.Members = nil
	want := sampleJob(t, ourCluster, noon).Manifest
	want.Format = 1
	if g, w := must(json.Marshal(got)), must(json.Marshal(want)); !bytes.Equal(g, w) {
		t.Errorf("got %s, want %s", g, w)
	}
	if reader.ExternalCA() || !slices.Equal(reader.NodeFiles(), []string{"/etc/kubernetes/encryption.yaml"}) {
		t.Errorf("external CA %v, files %q", reader.ExternalCA(), reader.NodeFiles())
	}
	for _, name := range []string{"etcd/snapshot.db", "pki/ca.key", "pki/etcd/ca.crt", "files/etc/kubernetes/encryption.yaml"} {
		if content := must(os.ReadFile(filepath.Join(dir, name))); string(content) != name {
			t.Errorf("%s holds %q", name, content)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	const fixture = "testdata/format-1.tar.gz"
	identity := must(age.GenerateX25519Identity())
	var sealed bytes.Buffer
	check(t, encrypt(linux.Disk, &sealed, fixture, []string{identity.Recipient().String()}))
	for _, archive := range [][]byte{must(os.ReadFile(fixture)), sealed.Bytes()} {
		check(t, verify(archive, identity.String()))
		for length := range archive {
			if verify(archive[:length], identity.String()) == nil {
				t.Fatalf("%d of %d bytes pass for an archive", length, len(archive))
			}
		}
	}

	_, err := Open(bytes.NewReader(sealed.Bytes()), nil)
	wantError(t, err, "--identity")
	wantError(t, verify(sealed.Bytes(), must(age.GenerateX25519Identity()).String()), "another key")
	wantError(t, verify(sealed.Bytes(), identity.Recipient().String()), "not an age private key")
}

// edited is the fixture with a text replaced in one member, and gzip's and tar's own checks in order.
func edited(t *testing.T, member, from, to string) []byte {
	t.Helper()
	in := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/format-1.tar.gz"))))))
	var result bytes.Buffer
	zipped := gzip.NewWriter(&result)
	out := tar.NewWriter(zipped)
	for header, err := in.Next(); err == nil; header, err = in.Next() {
		content := must(io.ReadAll(in))
		if header.Name == member {
			content = bytes.Replace(content, []byte(from), []byte(to), 1)
		}
		header.Size = int64(len(content))
		check(t, out.WriteHeader(header))
		must(out.Write(content))
	}
	check(t, out.Close())
	check(t, zipped.Close())
	return result.Bytes()
}

func TestUnsoundArchivesAreRefused(t *testing.T) {
	for _, tt := range []struct{ member, from, to, want string }{
		{"pki/ca.key", "key", "kex", "pki/ca.key does not match its checksum"},
		{manifestMember, `"format": 1`, `"format": 2`, "boot a newer image"},
		{manifestMember, "etcd/snapshot.db", "etcd/other.db", "it has no etcd/snapshot.db"},
		{manifestMember, "files/etc", "../etc", "cannot be a member"},
	} {
		wantError(t, verify(edited(t, tt.member, tt.from, tt.to), ""), tt.want)
	}
	wantError(t, verify([]byte("some other file"), ""), "not a backup archive")
}

func TestFits(t *testing.T) {
	endpoint := domain.Endpoint{Host: "api.example.com", Port: 6443}
	for _, tt := range []struct{ image, was, want string }{
		{"1.34.3", "api.example.com:6443", ""},
		{"1.34.9", "API.example.com", ""},
		{"1.34.3", "", ""},
		{"1.34.2", "api.example.com", "boot an image with v1.34.3"},
		{"1.35.0", "api.example.com", "boot an image with v1.34.3"},
		{"1.34.3", "api.example.com:443", "control_plane_host"},
	} {
		m := Manifest{Version: must(domain.ParseVersion("1.34.3")), Cluster: domain.Document{"controlPlaneEndpoint": tt.was}}
		if err := m.Fits(must(domain.ParseVersion(tt.image)), endpoint); tt.want == "" {
			check(t, err)
		} else {
			wantError(t, err, tt.want)
		}
	}
}

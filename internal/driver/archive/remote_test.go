package archive

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/lab/s3server"
	"kairos-kubeadm/utils/retry"
)

func TestRemoteWithARealServer(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address, storage := listener.Addr().String(), t.TempDir()
	check(t, listener.Close())
	stop, err := s3server.Start(t.Context(), address, storage)
	if errors.Is(err, s3server.ErrMissing) {
		t.Skip(err)
	}
	check(t, err)
	defer stop()

	identity := must(age.GenerateX25519Identity())
	settings := domain.BackupSettings{Keep: 2, Recipients: []string{must(age.GenerateX25519Identity()).Recipient().String(), identity.Recipient().String()}, S3: &domain.S3{
		Endpoint: "http://" + address, Bucket: s3server.Bucket, Prefix: "site/one/", Region: "us-east-1",
		AccessKeyID: s3server.AccessKeyID, SecretAccessKey: s3server.SecretAccessKey,
	}}
	remote, d := must(NewRemote(linux.Network{}, settings, nil)), Directory{linux.Disk, t.TempDir()}
	check(t, retry.Until(t.Context(), time.Minute, 50*time.Millisecond, func(ctx context.Context) error {
		_, err := remote.Entries(ctx)
		return err
	}))

	var uploaded []string
	var last Entry
	for i, cluster := range []string{otherCluster, ourCluster, ourCluster, ourCluster} {
		if last = must(d.Take(sampleJob(t, cluster, noon.AddDate(-i, 0, 0)))); d.Uploaded(last, settings) {
			t.Fatal("a new backup counts as uploaded")
		}
		check(t, errors.Join(remote.Upload(t.Context(), d, last), remote.Prune(t.Context(), last)))
		uploaded = append(uploaded, last.Name+".age")
	}
	if got, want := namesOf(must(remote.Entries(t.Context()))), slices.Delete(uploaded, 1, 2); !slices.Equal(got, want) {
		t.Errorf("S3 has %q, want %q", got, want)
	}
	stored := must(os.ReadFile(filepath.Join(storage, s3server.Bucket, "site/one", last.Name+".age")))
	if _, err := NewReader(strings.NewReader(string(stored))); err == nil {
		t.Error("the copy is not encrypted")
	}
	body := must(remote.Get(t.Context(), last.Name+".age"))
	check(t, errors.Join(verify(must(io.ReadAll(body)), identity.String()), body.Close()))
	_, err = remote.Get(t.Context(), "missing")
	wantError(t, err, "backup list")

	rekeyed := settings
	rekeyed.Recipients = settings.Recipients[:1]
	if !d.Uploaded(last, settings) || d.Uploaded(last, rekeyed) {
		t.Error("the mark does not follow the recipients")
	}
	for want, spoil := range map[string]func(*domain.S3){
		"SignatureDoesNotMatch": func(s *domain.S3) { s.SecretAccessKey = "mistyped" },
		"create the bucket":     func(s *domain.S3) { s.Bucket = "other" },
	} {
		wrong := settings
		wrong.S3 = new(*settings.S3)
		spoil(wrong.S3)
		_, err := must(NewRemote(linux.Network{}, wrong, nil)).Entries(t.Context())
		wantError(t, err, want)
	}
	stop()
	wantError(t, remote.Upload(t.Context(), d, last), "cannot reach")
}

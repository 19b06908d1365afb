package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/lab/s3server"
	"kairos-kubeadm/utils/retry"
)

func realFolder(t *testing.T) *Folder {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	stop, err := s3server.Start(t.Context(), listener.Addr().String(), t.TempDir())
	if errors.Is(err, s3server.ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	folder, err := New(linux.Network{}, "update.s3", domain.S3{
		Endpoint: "http://" + listener.Addr().String(), Bucket: s3server.Bucket, Prefix: "shops/", Region: "us-east-1",
		AccessKeyID: s3server.AccessKeyID, SecretAccessKey: s3server.SecretAccessKey,
	}, nil)
	if err == nil {
		err = retry.Until(t.Context(), time.Minute, 50*time.Millisecond, func(ctx context.Context) error {
			_, err := folder.List(ctx)
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestPutLargeWithARealServer(t *testing.T) {
	const part = 1 << 16
	folder := realFolder(t)
	folder.partSize = part
	for size, want := range map[int64]string{part: "[]", part + 1: "[65536 65537]", 3 * part: "[65536 131072 196608]"} {
		name, content := fmt.Sprint("files/", size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var progress []int64
		err := folder.PutLarge(t.Context(), name, io.NewSectionReader(bytes.NewReader(content), 0, size), func(sent int64) {
			if _, err := folder.Get(t.Context(), name); !errors.Is(err, ErrNotFound) {
				t.Errorf("before %s is whole: %v", name, err)
			}
			progress = append(progress, sent)
		})
		if err != nil || fmt.Sprint(progress) != want {
			t.Fatalf("%s: %v after %v", name, err, progress)
		}
		tail, err := folder.GetFrom(t.Context(), name, 5)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(tail); errors.Join(err, tail.Close()) != nil || !bytes.Equal(got, content[5:]) || tail.Size != size {
			t.Errorf("%s: got %d of %d bytes, %v", name, len(got), tail.Size, err)
		}
	}
}

func TestPutLargeWhenSomethingFails(t *testing.T) {
	const complete, failed = "<CompleteMultipartUploadResult/>", "<Error><Code>InternalError</Code></Error>"
	for name, c := range map[string]struct {
		// drops is how often the second part's connection breaks.
		drops           int
		calledOff       bool
		end, want, says string
	}{
		"only a dropped part is sent again": {drops: 2, end: complete, want: "POST PUT1 PUT2 PUT2 PUT2 PUT3 POST"},
		"a link that stays down":            {drops: 99, want: "POST PUT1 PUT2 PUT2 PUT2 PUT2 DELETE", says: "cannot reach"},
		"a failure after 200":               {end: failed, want: "POST PUT1 PUT2 PUT3 POST DELETE", says: "InternalError"},
		"Ctrl-C":                            {calledOff: true, want: "POST PUT1 DELETE", says: "canceled"},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var requests []string
			folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				_, _ = io.Copy(io.Discard, r.Body)
				query := r.URL.Query()
				switch requests = append(requests, r.Method+query.Get("partNumber")); {
				case query.Has("uploads"):
					fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>a+b/c</UploadId></InitiateMultipartUploadResult>")
				case query.Get("uploadId") != "a+b/c":
					t.Errorf("got %s", r.URL)
				case query.Get("partNumber") == "2" && c.drops > 0:
					c.drops--
					panic(http.ErrAbortHandler)
				case r.Method == http.MethodPost:
					fmt.Fprint(w, c.end)
				}
			})
			folder.partSize, folder.partPause = 4, 0
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := folder.PutLarge(ctx, "a", io.NewSectionReader(strings.NewReader("0123456789"), 0, 10), func(int64) {
				if c.calledOff {
					cancel()
				}
			})
			mu.Lock()
			defer mu.Unlock()
			if got := strings.Join(requests, " "); got != c.want || (err == nil) != (c.says == "") || !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("got %v after %s", err, got)
			}
		})
	}
}

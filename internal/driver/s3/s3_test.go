package s3

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/machine/linux"
)

// These tests make a server misbehave. Package backup has those with a real one.
func serve(t *testing.T, handler http.HandlerFunc) *Folder {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	folder, err := New(linux.Network{}, "backup.s3", domain.S3{
		Endpoint: server.URL, Bucket: "bucket", Prefix: "site/", Region: "here", AccessKeyID: "the-key", SecretAccessKey: "the-secret",
		CA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestListFollowsPages(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
		name, more := "a", true
		if r.URL.Query().Get("continuation-token") == "x+y/z=" {
			name, more = "b", false
		}
		fmt.Fprintf(w, "<ListBucketResult><Contents><Key>site/%s</Key></Contents><IsTruncated>%v</IsTruncated>"+
			"<NextContinuationToken>x+y/z=</NextContinuationToken></ListBucketResult>", name, more)
	})
	if objects, err := folder.List(t.Context()); err != nil || len(objects) != 2 || objects[0].Name != "a" || objects[1].Name != "b" {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestAWebPageIsNoEmptyBucket(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html></html>") })
	if _, err := folder.List(t.Context()); err == nil {
		t.Error("it was taken for one")
	}
}

func TestARefusalHoldsNoKey(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>"+r.Header.Get("Authorization")+"</Message></Error>", http.StatusForbidden)
	})
	if err := folder.Delete(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), "403 AccessDenied") || strings.Contains(err.Error(), "the-key") {
		t.Errorf("got %v", err)
	}
}

func TestAStalledDownloadEnds(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	folder.silence = 300 * time.Millisecond
	body, err := folder.Get(t.Context(), "a")
	if err == nil {
		defer body.Close()
		_, err = io.ReadAll(body)
	}
	if err == nil || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
}

func TestVirtualHostedAddress(t *testing.T) {
	folder, err := New(linux.Network{}, "backup.s3", domain.S3{Endpoint: "https://s3.example.com", Bucket: "bucket", Prefix: "site/", VirtualHosted: true}, nil)
	if err != nil || folder.object("a").String() != "https://bucket.s3.example.com/site/a" {
		t.Errorf("got %v, %v", folder.object("a"), err)
	}
}

// countedZeros is an object's content, which notes how much of it is read.
type countedZeros struct{ read atomic.Int64 }

func (c *countedZeros) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	c.read.Add(int64(len(p)))
	return len(p), nil
}

func TestARefusedUploadIsNotSent(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Expect") != "100-continue" {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	})
	const size = 1 << 20
	content := new(countedZeros)
	err := folder.Put(t.Context(), "a", io.NewSectionReader(content, 0, size))
	// It is read once for its hash.
	if sent := content.read.Load() - size; err == nil || !strings.Contains(err.Error(), "AccessDenied") || sent != 0 {
		t.Errorf("got %v after sending %d bytes", err, sent)
	}
}

func TestAnUploadIsRepeatedWhole(t *testing.T) {
	for name, turnsAway := range map[string]func(r *http.Request, first bool) (code int){
		"TooManyRequests": func(_ *http.Request, first bool) int { return map[bool]int{true: http.StatusTooManyRequests}[first] },
		"SlowDown":        func(_ *http.Request, first bool) int { return map[bool]int{true: http.StatusServiceUnavailable}[first] },
		"ExpectationFailed": func(r *http.Request, _ bool) int {
			return map[string]int{"100-continue": http.StatusExpectationFailed}[r.Header.Get("Expect")]
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Bool
			var stored atomic.Value
			folder := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if code := turnsAway(r, !asked.Swap(true)); code != 0 {
					http.Error(w, "<Error><Code>"+name+"</Code></Error>", code)
					return
				}
				body, _ := io.ReadAll(r.Body)
				stored.Store(string(body))
			})
			if err := folder.Put(t.Context(), "a", io.NewSectionReader(strings.NewReader("backup"), 0, 6)); err != nil || stored.Load() != "backup" {
				t.Errorf("got %v, and the server has %q", err, stored.Load())
			}
		})
	}
}

func TestABusyServerIsNotBlamedOnTheKeys(t *testing.T) {
	folder := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if _, err := folder.List(t.Context()); err == nil || !strings.Contains(err.Error(), "429; it is busy") {
		t.Errorf("got %v", err)
	}
}

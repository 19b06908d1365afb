package depot

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"aead.dev/minisign"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/machine/linux"
)

var (
	publicKey, privateKey, _ = minisign.GenerateKey(rand.NewChaCha8([32]byte{1}))
	_, otherKey, _           = minisign.GenerateKey(rand.NewChaCha8([32]byte{2}))

	file    = []byte(strings.Repeat("0123456789", 10000))
	fileRef = updatefile.Ref{Serial: 7, ID: "sha256:aa", Size: int64(len(file))}
)

// serve gives a depot of one kind, "s3" or "url", whose folder is /bucket/shops on the server.
func serve(t *testing.T, kind string, handler http.HandlerFunc) *Depot {
	t.Helper()
	server := httptest.NewTLSServer(http.StripPrefix("/bucket/shops/", handler))
	t.Cleanup(server.Close)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	settings := domain.Update{Keys: []string{publicKey.String()}, Fleet: "shops", Site: "one", Ring: "first", URL: server.URL + "/bucket/shops", CA: ca}
	if kind == "s3" {
		settings.URL, settings.S3 = "", &domain.S3{Endpoint: server.URL, Bucket: "bucket", Prefix: "shops/", Region: "here", AccessKeyID: "a", SecretAccessKey: "b", CA: ca}
	}
	d, err := Open(linux.Network{}, settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"s3", "url"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func holding(objects map[string][]byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if content, there := objects[r.URL.Path]; there {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		} else {
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		}
	}
}

func TestOffer(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		if ref, err := serve(t, kind, holding(nil)).Offer(t.Context()); err != nil || ref != (updatefile.Ref{}) {
			t.Errorf("with no offer: %v, %v", ref, err)
		}
		d := serve(t, kind, holding(map[string][]byte{"rings/first.json": SignOffer(privateKey, "shops", "first", fileRef)}))
		if ref, err := d.Offer(t.Context()); err != nil || ref != fileRef {
			t.Errorf("got %v, %v", ref, err)
		}
	})
}

func TestOffersThatDoNotCount(t *testing.T) {
	good := SignOffer(privateKey, "shops", "first", fileRef)
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"another key":   {SignOffer(otherKey, "shops", "first", fileRef), "no key in update.keys"},
		"changed":       {bytes.Replace(good, []byte(`"serial":7`), []byte(`"serial":8`), 1), "has been changed"},
		"another fleet": {SignOffer(privateKey, "ships", "first", fileRef), `for the fleet "ships"`},
		"another ring":  {SignOffer(privateKey, "shops", "canary", fileRef), `the ring "canary"`},
		"no file":       {SignOffer(privateKey, "shops", "first", updatefile.Ref{}), "cannot read it"},
		"a web page":    {[]byte("<html>Please log in</html>"), "not an offer"},
		"empty":         {[]byte{}, "not an offer"},
		"huge":          {append(bytes.Repeat([]byte(" "), largestObject), good...), "not an offer"},
	} {
		_, err := serve(t, "url", holding(map[string][]byte{"rings/first.json": c.content})).Offer(t.Context())
		if !errors.Is(err, ErrBadOffer) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzReadOffer(f *testing.F) {
	f.Add(SignOffer(privateKey, "shops", "first", fileRef))
	f.Add(SignOffer(otherKey, "shops", "first", updatefile.Ref{Serial: 8, ID: "x", Size: 1}))
	f.Fuzz(func(t *testing.T, content []byte) {
		if ref, err := ReadOffer(content, []string{publicKey.String()}, "shops", "first"); err == nil && ref != fileRef {
			t.Errorf("%v was never signed", ref)
		}
	})
}

func fetch(t *testing.T, d *Depot, offset int64) ([]byte, error) {
	body, err := d.Fetch(t.Context(), fileRef, offset)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func TestFetchResumes(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		for _, ignoresRange := range []bool{false, true} {
			var asked atomic.Value
			d := serve(t, kind, func(w http.ResponseWriter, r *http.Request) {
				if asked.Store(r.Header.Get("Range")); ignoresRange {
					r.Header.Del("Range")
				}
				holding(map[string][]byte{"files/7.update": file})(w, r)
			})
			for _, offset := range []int64{0, 1, 70003, fileRef.Size} {
				if got, err := fetch(t, d, offset); err != nil || !bytes.Equal(got, file[offset:]) {
					t.Errorf("from %d, ignoring Range %v: %d bytes, %v", offset, ignoresRange, len(got), err)
				}
			}
			if asked.Load() != "bytes=70003-" {
				t.Errorf("the last request was for %q", asked.Load())
			}
		}
	})
}

func TestFetchRefusesAnotherFile(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		if _, err := fetch(t, serve(t, kind, holding(nil)), 0); err == nil || !strings.Contains(err.Error(), "is not there") {
			t.Errorf("with none: %v", err)
		}
		if _, err := fetch(t, serve(t, kind, holding(map[string][]byte{"files/7.update": file[:500]})), 5); err == nil || !strings.Contains(err.Error(), "has 500 bytes") {
			t.Errorf("with a short one: %v", err)
		}
	})
}

func TestARefusalNamesItsKey(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		_, err := serve(t, kind, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }).Offer(t.Context())
		if err == nil || !strings.Contains(err.Error(), "update."+kind) || strings.Contains(err.Error(), "backup") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRedirectsStayOnHTTPS(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was asked") }))
	defer plain.Close()
	d := serve(t, "url", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "rings/first.json":
			http.Redirect(w, r, plain.URL+"/?token=secret", http.StatusFound)
		case "files/7.update":
			http.Redirect(w, r, "/bucket/shops/moved", http.StatusFound)
		default:
			holding(map[string][]byte{"moved": file})(w, r)
		}
	})
	if _, err := d.Offer(t.Context()); err == nil || !strings.Contains(err.Error(), "not HTTPS") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
	if got, err := fetch(t, d, 9); err != nil || !bytes.Equal(got, file[9:]) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

package cli_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/workstation/generate"
)

// bucketFleet is a generated fleet in the current directory, with a bucket in memory.
type bucketFleet struct {
	t *testing.T

	mu      sync.Mutex
	objects map[string][]byte
	// denied is the start of the requests that are refused, such as "PUT files/".
	denied string
}

// newBucketFleet takes sites like harbour:canary. The rings are canary, early and everyone.
func newBucketFleet(t *testing.T, sites ...string) *bucketFleet {
	t.Chdir(t.TempDir())
	f := &bucketFleet{t: t, objects: map[string][]byte{}}
	server := httptest.NewServer(http.StripPrefix("/bucket/shops/", f))
	t.Cleanup(server.Close)
	t.Setenv("BUCKET_SECRET", "the-secret")
	key, _ := f.exits(0, "update keygen")
	text := fmt.Sprintf(`fleet: shops
rings: [canary, early, everyone]
config:
  update:
    keys: [%s]
    s3: {endpoint: %q, bucket: bucket, prefix: shops, accessKeyID: a, secretAccessKey: !env BUCKET_SECRET }
sites:
`, strings.TrimSpace(key), server.URL)
	for _, site := range sites {
		name, ring, _ := strings.Cut(site, ":")
		text += fmt.Sprintf("  - {name: %s, ring: %s, machines: [{name: cp1, role: controlplane, address: 192.0.2.11, schedulable: true}]}\n", name, ring)
	}
	f.must(os.WriteFile("fleet.yaml", []byte(text), 0o600))
	f.exits(0, "generate fleet.yaml --kubernetes-version 1.34.3")
	return f
}

func (f *bucketFleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch content, there := f.objects[r.URL.Path]; {
	case f.denied != "" && strings.HasPrefix(r.Method+" "+r.URL.Path, f.denied):
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	case r.Method == http.MethodPut:
		f.objects[r.URL.Path], _ = io.ReadAll(r.Body)
	case r.Method == http.MethodDelete:
		delete(f.objects, r.URL.Path)
	case there:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	default:
		http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
	}
}

func (f *bucketFleet) put(name string, content []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.objects[name] = content
}

func (f *bucketFleet) get(name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.objects[name]
}

func (f *bucketFleet) deny(requests string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.denied = requests
}

// holds checks the names of the files and the offers.
func (f *bucketFleet) holds(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	got := slices.DeleteFunc(slices.Sorted(maps.Keys(f.objects)), func(name string) bool { return strings.HasPrefix(name, "status/") })
	if !slices.Equal(got, want) {
		f.t.Fatalf("the bucket has %q, want %q", got, want)
	}
}

func (f *bucketFleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// exits runs a command, which must say each of words on either stream.
func (f *bucketFleet) exits(want int, args string, words ...string) (stdout, stderr string) {
	f.t.Helper()
	code, stdout, stderr := run("", strings.Fields(args)...)
	if code != want {
		f.t.Fatalf("`%s` exits with %d, want %d:\n%s%s", args, code, want, stdout, stderr)
	}
	for _, word := range words {
		if !strings.Contains(stdout+stderr, word) {
			f.t.Fatalf("`%s` does not say %q:\n%s%s", args, word, stdout, stderr)
		}
	}
	return stdout, stderr
}

// wellOn is the report of a site that has applied a file, or none.
func wellOn(ring string, serial int64) api.SiteReport {
	now := time.Now()
	r := api.SiteReport{
		Time: now.Add(-5 * time.Minute), Reporter: "cp1", IntervalSeconds: 900, Ring: ring, Machines: 1, Kubernetes: []string{"v1.34.3"}, Image: "v1",
		State: api.KindConverged, Health: api.Good, Update: api.UpdateSummary{State: api.UpdateNone},
		LastBackup: now.Add(-200 * time.Minute), CertificateExpiry: time.Date(2040, 5, 6, 0, 0, 0, 0, time.UTC),
	}
	if serial != 0 {
		r.Update = api.UpdateSummary{State: api.UpdateApplied, Serial: serial, Applied: serial}
	}
	return r
}

// reports does as a site's control plane, but leaves the text as it is.
func (f *bucketFleet) reports(site string, r api.SiteReport) {
	f.t.Helper()
	f.put(depot.StatusName(site), f.signed(site, "kube-apiserver", site, r))
}

// signed is a site's status, under a server's certificate from the CA of issuer.
func (f *bucketFleet) signed(issuer, server, site string, r api.SiteReport) []byte {
	f.t.Helper()
	secrets, err := generate.ReadSecrets("sites/"+issuer+"/secrets.yaml", nil)
	f.must(err)
	ca, err := tls.X509KeyPair(secrets.CA.Cert, secrets.CA.Key)
	f.must(err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.must(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: server}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	f.must(err)
	own := pki.Pair{Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
	own.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	f.must(err)
	content, err := depot.SignStatus(own, secrets.CA.Cert, "shops", site, r)
	f.must(err)
	return content
}

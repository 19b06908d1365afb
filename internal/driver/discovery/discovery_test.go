package discovery

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/util/cert"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/machine/linux"
)

const id, secret = "abcdef", "0123456789abcdef"

// sign makes the detached signature of RFC 7515, appendix F.
func sign(content, key string) string {
	encode := base64.RawURLEncoding.EncodeToString
	header, mac := encode([]byte(`{"alg":"HS256","kid":"`+id+`"}`)), hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(header + "." + encode([]byte(content))))
	return header + ".." + encode(mac.Sum(nil))
}

func TestProbe(t *testing.T) {
	ca, _, err := cert.GenerateSelfSignedCertKey("kubernetes", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig := "apiVersion: v1\nkind: Config\nclusters:\n- cluster:\n    certificate-authority-data: " + base64.StdEncoding.EncodeToString(ca) + "\n"
	good := sign(kubeconfig, secret)
	for _, tt := range []struct {
		name, signature string
		code            int
		pins            []string
		want            Door
	}{
		{"signed with our token", good, http.StatusOK, nil, DoorOurs},
		{"and pinned", good, http.StatusOK, []string{"sha256:00", strings.ToUpper(pki.Pins(ca)[0])}, DoorOurs},
		{"another CA is pinned", good, http.StatusOK, []string{"sha256:00"}, DoorWrongCA},
		{"another secret", sign(kubeconfig, "another"), http.StatusOK, nil, DoorForeign},
		{"other content", sign("other", secret), http.StatusOK, nil, DoorForeign},
		{"unsigned", "", http.StatusOK, nil, DoorForeign},
		{"no anonymous access", "", http.StatusUnauthorized, nil, DoorForeign},
		{"no access rules yet", "", http.StatusForbidden, nil, DoorBusy},
		{"starting", "", http.StatusServiceUnavailable, nil, DoorBusy},
	} {
		t.Run(tt.name, func(t *testing.T) {
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(fmt.Sprint(r.URL, r.Header), secret) {
					t.Error("the token went to a server that had proved nothing")
				}
				w.WriteHeader(tt.code)
				_ = json.NewEncoder(w).Encode(map[string]any{"data": map[string]string{"kubeconfig": kubeconfig, "jws-kubeconfig-" + id: tt.signature}})
			}))
			defer server.Close()
			got, ours := Probe(t.Context(), linux.Network{}, server.Listener.Addr().String(), id+"."+secret, tt.pins), tt.want == DoorOurs
			if got.Door != tt.want || (got.Err == nil) != ours || bytes.Equal(got.CA, ca) != ours {
				t.Errorf("got door %d (%v), want %d", got.Door, got.Err, tt.want)
			}
		})
	}
}

func TestBalancerWithoutBackendsIsSilent(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			_ = connection.Close()
		}
	}()
	if got := Probe(t.Context(), linux.Network{}, listener.Addr().String(), id+"."+secret, nil); got.Door != DoorSilent {
		t.Errorf("got door %d (%v)", got.Door, got.Err)
	}
}

// Silence lets an init node found a cluster, so nothing doubtful may count as it.
func TestWhatCountsAsSilence(t *testing.T) {
	for _, tt := range []struct {
		op    string
		cause error
		want  Door
	}{
		{"dial", syscall.ECONNREFUSED, DoorSilent},
		{"dial", syscall.EHOSTUNREACH, DoorSilent},
		{"dial", os.ErrDeadlineExceeded, DoorSilent},
		{"dial", syscall.ENETUNREACH, DoorUnknown},
		{"dial", &net.DNSError{IsTimeout: true}, DoorUnknown},
		{"dial", &net.DNSError{IsNotFound: true}, DoorUnknown},
		{"read", os.ErrDeadlineExceeded, DoorBusy},
	} {
		if err := (&net.OpError{Op: tt.op, Err: tt.cause}); failed(t.Context(), err).Door != tt.want {
			t.Errorf("%v: got door %d, want %d", err, failed(t.Context(), err).Door, tt.want)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if got := failed(cancelled, syscall.ECONNREFUSED).Door; got != DoorUnknown {
		t.Errorf("a cancelled probe found door %d", got)
	}
}

func TestABusyServerIsNeitherSilentNorForeign(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	if got := Probe(t.Context(), linux.Network{}, server.Listener.Addr().String(), id+"."+secret, nil); got.Door != DoorBusy {
		t.Errorf("got door %d (%v)", got.Door, got.Err)
	}
}

func TestADiscoveryFileIsAskedForAgain(t *testing.T) {
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !asked.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = fmt.Fprint(w, "kind: Config")
	}))
	defer server.Close()
	if got, err := download(t.Context(), linux.Network{}, server.URL); err != nil || string(got) != "kind: Config" {
		t.Errorf("got %q, %v", got, err)
	}
}

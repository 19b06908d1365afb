package fleetreport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"k8s.io/client-go/util/keyutil"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/tests/fakeapi"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is what the control plane cp2 can reach: its cluster's API servers and the bucket, all in memory.
type world struct {
	machine.Network
	*Reporter
	api  fakeapi.Server
	pins []string

	mu      sync.Mutex
	down    string
	reports []api.SiteReport
}

func (w *world) HTTP(*http.Transport) http.RoundTripper { return w }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case strings.Contains(w.down, r.URL.Hostname()):
		return nil, errors.New("no route to host")
	case r.URL.String() == "https://s3.example.com/bucket/status/quay.json":
		report, err := depot.ReadStatus[api.SiteReport](must(io.ReadAll(r.Body)), w.pins, "shops", "quay")
		w.reports = append(w.reports, must(report, err))
		return fakeapi.Response(http.StatusOK, nil), nil
	case r.URL.Path == "/readyz", r.URL.Path == "/version":
		return fakeapi.Response(http.StatusOK, []byte(`{"gitVersion": "v1.34.3"}`)), nil
	}
	return w.api.RoundTrip(r)
}

// after lets time pass while these hosts do not answer, and returns what has reached the bucket in it.
func (w *world) after(d time.Duration, down string) []api.SiteReport {
	w.mu.Lock()
	w.down, w.reports = down, nil
	w.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reports
}

func (w *world) addPlane(number int) {
	fakeapi.Put(&w.api, fmt.Sprint("/api/v1/nodes/cp", number), fmt.Sprintf(`{
		"metadata": {"name": "cp%d", "labels": {"node-role.kubernetes.io/control-plane": ""}},
		"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.%[1]d"}], "nodeInfo": {"kubeletVersion": "v1.34.3"}}}`, number))
}

var converged = api.Status{Decision: api.Decision{Kind: api.KindConverged}, Conditions: api.Conditions{{Name: api.Disk, Health: api.Good}}}

func start(t *testing.T) *world {
	ca := must(pki.NewEllipticCA(time.Now()))
	w := &world{pins: pki.Pins(ca.Cert)}
	w.addPlane(2)
	node := concern.Node{Machine: machine.Machine{Disk: machine.Disk{Files: linux.Files{Root: t.TempDir()}}, Network: w}}
	node.Found = concern.Found{Kubeconfig: machine.Yes, ControlPlane: machine.Yes, EtcdData: machine.No, NodeName: "cp2"}
	node.Config.Role = domain.RoleControlPlane
	node.Config.Update = &domain.Update{Fleet: "shops", Site: "quay", Ring: "canary", S3: &domain.S3{Endpoint: "https://s3.example.com", Bucket: "bucket"}}

	issuer, key := must(tls.X509KeyPair(ca.Cert, ca.Key)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "kube-apiserver"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	der := must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	for path, content := range map[string][]byte{
		"/etc/kubernetes/pki/ca.crt":        ca.Cert,
		"/etc/kubernetes/pki/apiserver.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		"/etc/kubernetes/pki/apiserver.key": must(keyutil.MarshalPrivateKeyToPEM(key)),
		paths.AdminKubeconfig:               []byte(`{apiVersion: v1, kind: Config, clusters: [{name: it, cluster: {server: "https://192.0.2.2:6443"}}]}`),
	} {
		must(0, node.Disk.Write(path, content, 0o600))
	}
	log, _ := test.NewNullLogger()
	w.Reporter = New(func() *concern.Node { return new(node) }, log)
	go w.Run(t.Context())
	w.Offer(converged)
	return w
}

func TestOnlyNewsIsReportedOutOfTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t)
		got := w.after(50*time.Minute, "")
		if len(got) != 4 || got[1].Time.Sub(got[0].Time) != 15*time.Minute {
			t.Fatalf("a settled site has sent %+v", got)
		} else if r := got[0]; fmt.Sprintln(r.Reporter, r.Ring, r.Machines, r.Kubernetes, r.State, r.IntervalSeconds) != "cp2 canary 1 [v1.34.3] Converged 900\n" {
			t.Errorf("got %+v", r)
		}
		status := converged
		status.Decision = *api.Act("Backup", "Taking a backup.")
		if w.Offer(status); len(w.after(2*time.Minute, "")) != 0 {
			t.Error("routine work was reported")
		}
		status.Update = &api.UpdateSummary{State: api.UpdateApplied, Serial: 7, Applied: 7}
		w.Offer(status)
		if got := w.after(3*time.Second, ""); len(got) != 1 || got[0].Update.Applied != 7 {
			t.Errorf("after an update: %+v", got)
		}
		status.Decision = *api.Blocked("DiskFull", "The disk is full.")
		w.Offer(status)
		if got := w.after(time.Minute, ""); len(got) != 1 || got[0].State != api.KindBlocked || got[0].Problem != "cp2: The disk is full." {
			t.Errorf("when it is Blocked: %+v", got)
		}
	})
}

func TestAReportOutlastsADeadLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t)
		if w.after(time.Hour, "s3.example.com"); !strings.Contains(fmt.Sprint(w.Problem()), "update.s3.endpoint") {
			t.Errorf("the problem is %v", w.Problem())
		}
		if got := w.after(20*time.Minute, ""); len(got) == 0 || w.Problem() != nil {
			t.Errorf("with the link back: %+v, %v", got, w.Problem())
		}
	})
}

func TestTheFirstControlPlaneThatServesReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := start(t)
		if w.addPlane(1); len(w.after(time.Hour, "")) != 0 {
			t.Error("cp2 has reported in cp1's place")
		}
		if got := w.after(2*time.Minute, "192.0.2.1"); len(got) != 1 || got[0].Machines != 2 || !strings.HasPrefix(got[0].Problem, "cp1: ") {
			t.Errorf("without cp1: %+v", got)
		}
		got := w.after(2*time.Minute, "192.0.2.1 192.0.2.2")
		if len(got) != 1 || got[0].Health != api.Failing || !strings.Contains(got[0].Problem, "cp2 cannot read its cluster") {
			t.Errorf("without an API: %+v", got)
		}
	})
}

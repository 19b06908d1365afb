//go:build e2e

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/tests/lab"
)

// TestAccess asks the node API for what it must refuse.
func TestAccess(t *testing.T) {
	w := newWorkstation(t, firstNode, "")
	cp := w.list("cp1", roleInit)
	w.install(cp)
	w.converge(cp)
	state := func() string {
		status := byMachine[struct{ State, Since, BootID string }](w, w.succeed("status --all -o json"))["cp1"].Result
		return fmt.Sprint(status)
	}
	// The first backup and the like may follow the first time that it is converged.
	w.until("the node is at rest", short, func() error {
		if r := w.start("status --strict --node cp1").wait(); r.code != 0 {
			return errors.New(r.out)
		}
		return nil
	})
	before := state()

	admin := w.issue("alice", "kubeadm:cluster-admins")
	w.refuseCertificates(cp, admin)
	w.refuseRoles(cp)
	w.refuseSizes(cp, admin)
	w.refuseCrowds(cp, admin)
	w.equal("the node's state, and since when", state(), before)

	w.succeed("backup create --node cp1 --kubeconfig alice.conf")
	w.contains("the log", w.succeed("logs --node cp1 -n 5000"), `The user "alice" (groups "kubeadm:cluster-admins") at 192.0.2.1:`, `asks for "backup create"`, `The user "victor"`, "was refused")

	w.config = "management: {enabled: false}"
	w.save()
	w.contains("switching the API off by accident", w.exits(1, "apply cluster.yaml --yes").said, "--undo-after 0")
	w.succeed("apply cluster.yaml --yes --undo-after 0")
	w.until("the port is closed", short, func() error {
		if _, err := w.ask(admin, http.MethodGet, cp.at(nodeAPI)+"/v1/status", nil); !errors.Is(err, syscall.ECONNREFUSED) {
			return fmt.Errorf("it answers: %w", err)
		}
		return nil
	})
}

func (w *workstation) certificate(ca pki.Pair, until time.Time, user, group string) tls.Certificate {
	w.t.Helper()
	pair, err := pki.ClientUntil(ca, until, user, group)
	w.must(err)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	w.must(err)
	return certificate
}

func (w *workstation) answers(what string, want int, login *tls.Config, method, url string, body io.Reader, header ...string) {
	w.t.Helper()
	if code, err := w.ask(login, method, url, body, header...); code != want {
		w.t.Fatalf("%s: %s %s answers %d (%v), want %d", what, method, url, code, err, want)
	}
}

func (w *workstation) refuseCertificates(cp *node, admin *tls.Config) {
	var secrets struct {
		CA struct{ Certificate, Key string }
	}
	w.must(yaml.Unmarshal([]byte(w.read("secrets.yaml")), &secrets))
	own, tomorrow := pki.Pair{Cert: []byte(secrets.CA.Certificate), Key: []byte(secrets.CA.Key)}, time.Now().Add(24*time.Hour)
	// It has the same name as the cluster's.
	other, err := pki.NewCA(time.Now())
	w.must(err)
	status := cp.at(nodeAPI) + "/v1/status"
	w.answers("a good certificate, made in the same way", http.StatusOK, showing(admin, w.certificate(own, tomorrow, "root", "system:masters")), http.MethodGet, status, nil)
	for alert, certificate := range map[string]tls.Certificate{
		"unknown certificate authority": w.certificate(other, tomorrow, "root", "system:masters"),
		"expired certificate":           w.certificate(own, time.Now().Add(-time.Minute), "root", "system:masters"),
		"certificate required":          {},
	} {
		_, err := w.ask(showing(admin, certificate), http.MethodGet, status, nil)
		w.contains("the refusal of a certificate", fmt.Sprint(err), "remote error: tls: "+alert)
	}
}

func (w *workstation) refuseRoles(cp *node) {
	for user, group := range map[string]string{"system:node:cp1": "system:nodes", "mallory": "developers"} {
		login := w.issue(user, group)
		for _, path := range []string{"status", "machines", "logs/service?lines=1", "backups", "relay/cp1"} {
			w.answers(user, http.StatusForbidden, login, http.MethodGet, cp.at(nodeAPI)+"/v1/"+path, nil)
		}
		w.contains("a command of "+user, w.exits(1, "reset --yes --force --node cp1 --kubeconfig "+user+".conf").said, "may not do this")
	}
	viewer := w.issue("victor", "kairos-kubeadm:viewers")
	for _, read := range []string{"status", "plan", "logs kubelet", "backup list"} {
		w.succeed(read + " --node cp1 --kubeconfig victor.conf")
	}
	for _, change := range []string{"apply", "reset --yes --force", "restore latest --yes", "recover --yes", "remove-node cp2 --yes", "backup create", "backup get latest", "repair", "reboot --force", "retire --yes --force"} {
		w.contains("a viewer's "+change, w.exits(1, change+" --node cp1 --kubeconfig victor.conf").said, `"victor" may not do this`)
	}
	w.answers("a viewer's upload", http.StatusForbidden, viewer, http.MethodPut, cp.at(nodeAPI)+"/v1/upload", strings.NewReader("a backup"))
}

func (w *workstation) refuseSizes(cp *node, admin *tls.Config) {
	url := cp.at(nodeAPI) + "/v1/"
	w.answers("a file that is no backup", http.StatusNotFound, admin, http.MethodGet, url+"backups/..%2Fstate.json", nil)
	w.answers("a log that is none", http.StatusInternalServerError, admin, http.MethodGet, url+"logs/..%2F..%2Fetc%2Fshadow?lines=1", nil)
	w.answers("a large header", http.StatusRequestHeaderFieldsTooLarge, admin, http.MethodGet, url+"status", nil, "Padding", strings.Repeat("x", 20<<10))
	for head, want := range map[string]string{
		"POST /v1/requests HTTP/1.1\r\nHost: cp1\r\nContent-Length: 1000000000\r\n\r\n":                                         "413",
		"PUT /v1/upload HTTP/1.1\r\nHost: cp1\r\nContent-Length: 1000000000000\r\n\r\n":                                         "413",
		"POST /v1/requests HTTP/1.1\r\nHost: cp1\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n" + strings.Repeat("x", 5<<20): "413",
	} {
		answer, _ := w.dribble(cp, admin, head)
		w.contains(fmt.Sprintf("the answer to %.70q", head), answer, "HTTP/1.1 "+want)
	}

	var slow sync.WaitGroup
	for what, head := range map[string]string{
		"a handshake": "", "a header": "GET /v1/status HTTP/1.1\r\nHost: cp1\r\n",
		"a body": "POST /v1/requests HTTP/1.1\r\nHost: cp1\r\nContent-Length: 1000\r\n\r\n{",
	} {
		slow.Go(func() {
			if _, took := w.dribble(cp, admin, head); took < 5*time.Second || took > 45*time.Second {
				w.t.Errorf("%s that never ends is waited for for %s", what, took)
			}
		})
	}
	w.succeed("status --node cp1")
	slow.Wait()
}

// dribble sends head and no more, and returns what comes until the node hangs up. With no head, it does not even shake hands.
func (w *workstation) dribble(cp *node, login *tls.Config, head string) (answer string, took time.Duration) {
	connection, err := w.lab.Dial(w.ctx, "tcp", cp.Address.String()+":"+nodeAPI)
	if err != nil {
		return err.Error(), 0
	}
	defer connection.Close()
	began := time.Now()
	_ = connection.SetDeadline(began.Add(time.Minute))
	if head != "" {
		named := login.Clone()
		named.ServerName = cp.Name
		connection = tls.Client(connection, named)
		go func() { _, _ = io.WriteString(connection, head) }()
	}
	text, _ := io.ReadAll(connection)
	return string(text), time.Since(began)
}

func (w *workstation) refuseCrowds(cp *node, admin *tls.Config) {
	viewer, err := lab.Login(w.read("victor.conf"))
	w.must(err)
	var turnedAway atomic.Int64
	var flood sync.WaitGroup
	var over atomic.Bool
	for range 12 {
		flood.Go(func() {
			for !over.Load() {
				if code, _ := w.ask(viewer, http.MethodGet, cp.at(nodeAPI)+"/v1/status", nil); code == http.StatusTooManyRequests {
					turnedAway.Add(1)
				}
			}
		})
	}
	defer flood.Wait()
	defer over.Store(true)
	w.until("a viewer's flood is turned away", time.Minute, func() error {
		if turnedAway.Load() < 100 {
			return fmt.Errorf("%d requests have been", turnedAway.Load())
		}
		return nil
	})
	w.answers("an administrator, during the flood", http.StatusOK, admin, http.MethodGet, cp.at(nodeAPI)+"/v1/status", nil)
	over.Store(true)
	flood.Wait()

	var idle []net.Conn
	for range 200 {
		connection, err := w.lab.Dial(w.ctx, "tcp", cp.Address.String()+":"+nodeAPI)
		w.must(err)
		idle = append(idle, connection)
	}
	kept := 0
	// The last is hung up on once all before it have been seen to.
	for i, connection := range slices.Backward(idle) {
		_ = connection.SetDeadline(time.Now().Add(map[bool]time.Duration{true: 5 * time.Second, false: 20 * time.Millisecond}[i == len(idle)-1]))
		if _, err := connection.Read(make([]byte, 1)); os.IsTimeout(err) {
			kept++
		}
		w.must(connection.Close())
	}
	if kept == 0 || kept > 32 {
		w.t.Fatalf("the node has kept %d of 200 idle connections from one address", kept)
	}
}

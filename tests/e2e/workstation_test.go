//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"kairos-kubeadm/tests/lab"
)

// workstation is an operator's computer with a site's files. It runs nothing on a node.
type workstation struct {
	*cluster
	command func(context.Context, ...string) *exec.Cmd
	// listed are the cluster file's machines, each with its further keys.
	listed []*node
	own    map[string]string
	// config has the shared sections.
	config string
}

// ownNetwork leaves the pod network to the lab's image.
const ownNetwork = "network: {cni: none}\nstorage: {local: {enabled: false}}\n"

func newWorkstation(t *testing.T, endpoint, config string) *workstation {
	t.Helper()
	w := &workstation{cluster: newCluster(t, endpoint), own: map[string]string{}, config: config}
	var err error
	w.command, err = w.lab.Operator(w.ctx)
	w.must(err)
	return w
}

func (w *workstation) list(name string, r role) *node {
	w.t.Helper()
	n := w.add(name, r, current)
	w.listed = append(w.listed, n)
	return n
}

func (w *workstation) path(name string) string { return filepath.Join(w.lab.Workstation(), name) }

func (w *workstation) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.path(name))
	w.must(err)
	return string(text)
}

func (w *workstation) untar(name string) map[string]string {
	w.t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(w.read(name)))
	w.must(err)
	for archive, files := tar.NewReader(unzipped), map[string]string{}; ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		w.must(err)
		content, err := io.ReadAll(archive)
		w.must(err)
		files[entry.Name] = string(content)
	}
}

// save writes cluster.yaml.
func (w *workstation) save() {
	w.t.Helper()
	text := "name: quay\nendpoint: " + w.endpoint + "\nmachines:\n"
	for _, n := range w.listed {
		text += fmt.Sprintf("  - {name: %s, role: %s, address: %s, %s}\n", n.Name, n.role, n.Address, w.own[n.Name])
	}
	shared, err := lab.Sections(lab.Settings, ownNetwork, w.config)
	w.must(err)
	quoted, err := yaml.Marshal(map[string]string{"config": shared})
	w.must(err)
	w.must(os.WriteFile(w.path("cluster.yaml"), append([]byte(text), quoted...), 0o600))
}

// install generates the files, and boots the machines with theirs.
func (w *workstation) install(nodes ...*node) {
	w.t.Helper()
	w.save()
	w.succeed("generate cluster.yaml")
	for _, n := range nodes {
		w.must(n.WriteCloudConfig(w.read("cloud-configs/" + n.Name + ".yaml")))
	}
	w.powerOn(nodes...)
}

// result is what a command has come to.
type result struct {
	out, said string
	code      int
}

// running is a command whose words can be waited for.
type running struct {
	w    *workstation
	args string
	// kill ends it at once, as a power cut of the workstation would.
	kill  func()
	ended chan struct{}

	mu sync.Mutex
	result
}

func (r *running) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.said += string(data)
	r.w.lab.Logf("  | %s", strings.TrimSpace(string(data)))
	return len(data), nil
}

func (w *workstation) start(args string) *running {
	w.lab.Logf("$ kairos-kubeadm %s", args)
	ctx, kill := context.WithTimeout(w.ctx, 3*long)
	r := &running{w: w, args: args, kill: kill, ended: make(chan struct{})}
	w.t.Cleanup(func() { kill(); <-r.ended })
	var out bytes.Buffer
	cmd := w.command(ctx, strings.Fields(args)...)
	cmd.Stdout, cmd.Stderr = &out, r
	go func() {
		defer close(r.ended)
		_ = cmd.Run() // The exit code says it, and is -1 if there is none.
		r.out, r.code = out.String(), cmd.ProcessState.ExitCode()
	}()
	return r
}

func (r *running) wait() result {
	<-r.ended
	return r.result
}

// awaitWords waits until the command has said each of these after the one before.
func (r *running) awaitWords(words ...string) {
	r.w.t.Helper()
	r.w.must(lab.Poll(r.w.ctx, 2*long, 50*time.Millisecond, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		rest := r.said
		for _, word := range words {
			var found bool
			if _, rest, found = strings.Cut(rest, word); found {
				continue
			}
			select {
			case <-r.ended:
				return lab.Fatal(fmt.Errorf("`%s` has ended without saying %q", r.args, word))
			default:
				return fmt.Errorf("`%s` has not said %q", r.args, word)
			}
		}
		return nil
	}))
}

func (w *workstation) exits(code int, args string) result {
	w.t.Helper()
	r := w.start(args).wait()
	if r.code != code {
		w.t.Fatalf("`%s` exits with %d, want %d:\n%s%s", args, r.code, code, r.out, r.said)
	}
	return r
}

func (w *workstation) succeed(args string) string {
	w.t.Helper()
	return w.exits(0, args).out
}

// machine is one entry of a command's JSON for several.
type machine[T any] struct {
	Name, Error string
	OK          bool
	Result      T
}

func byMachine[T any](w *workstation, out string) map[string]machine[T] {
	w.t.Helper()
	var all struct{ Machines []machine[T] }
	w.must(json.Unmarshal([]byte(out), &all))
	found := map[string]machine[T]{}
	for _, m := range all.Machines {
		found[m.Name] = m
	}
	return found
}

// converge waits until the nodes are Converged, and are the whole site.
func (w *workstation) converge(nodes ...*node) {
	w.t.Helper()
	w.until("the site has converged", 2*long, func() error {
		out, err := w.command(w.ctx, "status", "--all", "-o", "json").Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			return fmt.Errorf("%s%s", failed.Stderr, out)
		}
		statuses := byMachine[lab.Status](w, string(out))
		for _, n := range nodes {
			if statuses[n.Name].Result.State != lab.Converged || len(statuses) != len(nodes) {
				return fmt.Errorf("the site is %v", statuses)
			}
		}
		return nil
	})
}

// logIn gets a new kubeconfig from the secrets file, which the checks then use.
func (w *workstation) logIn() string {
	w.t.Helper()
	kubeconfig := w.succeed("kubeconfig --secrets secrets.yaml")
	var err error
	w.admin, err = w.lab.API(kubeconfig, w.endpoint)
	w.must(err)
	return kubeconfig
}

// issue saves a user's kubeconfig as USER.conf.
func (w *workstation) issue(user, group string) *tls.Config {
	w.t.Helper()
	kubeconfig := w.succeed("kubeconfig --secrets secrets.yaml --user " + user + " --group " + group)
	w.must(os.WriteFile(w.path(user+".conf"), []byte(kubeconfig), 0o600))
	login, err := lab.Login(kubeconfig)
	w.must(err)
	return login
}

// ask returns the status code of a request, or 0 and why there is none.
func (w *workstation) ask(login *tls.Config, method, url string, body io.Reader, header ...string) (int, error) {
	request, err := http.NewRequestWithContext(w.ctx, method, url, body)
	if err != nil {
		return 0, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := w.lab.HTTP(login).Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// showing is login with a certificate that is shown whichever CAs the server asks for.
func showing(login *tls.Config, certificate tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: login.RootCAs, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }}
}

func (n *node) at(port string) string { return "https://" + n.Address.String() + ":" + port }

const nodeAPI = "9480"

// files are the nodes' cloud-configs, read from outside.
func (w *workstation) files(nodes ...*node) (all string) {
	w.t.Helper()
	for _, n := range nodes {
		text, err := n.CloudConfig()
		w.must(err)
		all += text
	}
	return all
}

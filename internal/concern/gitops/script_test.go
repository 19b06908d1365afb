package gitops

import (
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
)

// token means something to a shell, to the kubelet and to a URL.
const token = `hush$(HOME)'"; %20@/`

// serveGit serves a repository over HTTPS, to those who know the token. It returns the server and the commit.
func serveGit(t *testing.T) (*httptest.Server, string) {
	root := t.TempDir()
	setup := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q site; cd site; mkdir 'a $(b)'; echo text >'a $(b)/object.yaml'
		git add .; git -c user.name=test -c user.email=test@example.com commit -qm first; git rev-parse HEAD`)
	setup.Dir, setup.Env = root, []string{"PATH=" + os.Getenv("PATH")}
	commit, err := setup.Output()
	git, lookErr := exec.LookPath("git")
	if err := errors.Join(err, lookErr); err != nil {
		t.Fatal(err)
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name != "git" || password != token {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server, strings.TrimSpace(string(commit))
}

// runScript runs the Job's script with the real git, and a kubectl that succeeds if it is among the manifests.
func runScript(t *testing.T, r run) api.GitOpsSummary {
	given, work := t.TempDir(), t.TempDir()
	files := r.files()
	files["kubectl"] = "#!/bin/sh\ntest -f object.yaml\n"
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(given, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", filepath.Join(given, "run.sh"), filepath.Join(work, "message"))
	cmd.Env = []string{"PATH=" + given + ":" + os.Getenv("PATH"), "TMPDIR=" + work, "KUBERNETES_SERVICE_HOST=api.invalid", "KUBERNETES_SERVICE_PORT=443"}
	for name, value := range r.environment() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, _ := cmd.CombinedOutput()
	message, err := os.ReadFile(filepath.Join(work, "message"))
	if err != nil || strings.Contains(string(log), "hush") {
		t.Fatalf("%v\n%s", err, log)
	}
	var result api.GitOpsSummary
	result.Error = Node{}.read(podIn(corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(cmd.ProcessState.ExitCode()), Message: string(message)},
	}), &result)
	return result
}

func TestScriptOverHTTPS(t *testing.T) {
	server, commit := serveGit(t)
	sound := run{
		GitOps: domain.GitOps{URL: server.URL + "/site", Ref: commit, Path: "a $(b)", Token: token},
		site:   Site{CACerts: []string{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}},
	}
	if got := runScript(t, sound); got != (api.GitOpsSummary{Commit: commit, Tool: "manifests"}) {
		t.Errorf("got %#v", got)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer proxy.Close()
	for want, change := range map[string]func(*run){
		"Authentication failed": func(r *run) { r.Token = "hush" },
		"certificate":           func(r *run) { r.site.CACerts = nil },
		"remote ref missing":    func(r *run) { r.Ref = "missing" },
		"correct gitops.path":   func(r *run) { r.Path = "missing" },
		"418":                   func(r *run) { r.site.Environ = []string{"https_proxy=" + proxy.URL} },
	} {
		r := sound
		change(&r)
		if got := runScript(t, r); !strings.Contains(got.Error, want) {
			t.Errorf("got %#v, want an error with %q", got, want)
		}
	}
}

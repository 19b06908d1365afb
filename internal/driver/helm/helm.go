// Package helm runs the helm program, version 4, with settings of its own. No secret goes into an argument.
package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// Major is the version of helm that is needed.
const Major = 4

// keepData is the command of ours that helm passes each chart's objects through.
const keepData = "keep-data"

const (
	// allowance is what helm gets for all that its own timeout does not cover.
	allowance = 5 * time.Minute
	// waitsPerRun is how often helm may use that timeout up: for a hook, the workloads, and another hook.
	waitsPerRun = 3
)

// Helm is the program, set up.
type Helm struct {
	machine.Machine
	// Home takes its settings and downloads. The caller removes it.
	Home       string
	Env        []string
	Registries map[string]domain.Registry
	// Server is the API server's host:port, if not that of the administrator's kubeconfig.
	Server string
}

// Release is a chart under a name.
type Release struct {
	Name string
	domain.Chart
}

// Status is a revision's.
type Status string

// The statuses that matter here. Any other is that of a revision that is under way or was interrupted.
const (
	Deployed        Status = "deployed"
	Failed          Status = "failed"
	PendingRollback Status = "pending-rollback"
	Superseded      Status = "superseded"
	Uninstalling    Status = "uninstalling"
	Uninstalled     Status = "uninstalled"
)

// Revision is one of a release's.
type Revision struct {
	Number      int `json:"revision"`
	Status      Status
	Description string
}

// History has a release's revisions, oldest first.
type History []Revision

// Last is the zero Revision if there is none.
func (h History) Last() (last Revision) {
	if len(h) > 0 {
		last = h[len(h)-1]
	}
	return last
}

// Good is the number of the latest revision that worked, or 0. A rollback that fails leaves a bad one superseded, so those come second.
func (h History) Good() int {
	for _, status := range []Status{Deployed, Superseded} {
		for _, revision := range slices.Backward(h) {
			if revision.Status == status {
				return revision.Number
			}
		}
	}
	return 0
}

func (h Helm) run(ctx context.Context, r Release, args ...string) (string, error) {
	if _, err := h.Programs.Find("helm"); err != nil {
		return "", ErrMissing
	}
	env := slices.Concat(h.Env, []string{
		"HELM_CONFIG_HOME=" + h.Home, "HELM_CACHE_HOME=" + h.Home, "HELM_DATA_HOME=" + h.Home, "HELM_PLUGINS=" + h.Home + "/plugins",
		"HELM_REGISTRY_CONFIG=" + h.logins(), "HELM_REPOSITORY_CONFIG=" + h.repositories(), "HELM_DRIVER=secret",
		"HELM_NAMESPACE=" + r.Namespace, "KUBECONFIG=" + paths.AdminKubeconfig, "KUBECACHEDIR=" + h.Home + "/kube",
	})
	if h.Server != "" {
		env = append(env, "HELM_KUBEAPISERVER=https://"+h.Server)
	}
	out, err := h.Programs.Run(ctx, command.Command{Name: "helm", Args: args, Env: env, Stdin: strings.NewReader(r.Values), Timeout: waitsPerRun*r.Timeout + allowance})
	return out, explain(err, r)
}

// History is empty for a release that is not there.
func (h Helm) History(ctx context.Context, r Release) (history History, err error) {
	out, err := h.run(ctx, Release{Name: r.Name, Chart: domain.Chart{Namespace: r.Namespace}}, "history", r.Name, "--output=json")
	if err != nil && strings.HasSuffix(err.Error(), "release: not found") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return history, json.Unmarshal([]byte(out), &history)
}

// keepDataPlugin is how helm 4 takes a post-renderer.
const keepDataPlugin = `{apiVersion: v1, name: ` + keepData + `, version: 1.0.0, type: postrenderer/v1, runtime: subprocess,
  runtimeConfig: {platformCommand: [{command: ` + paths.Binary + `, args: [` + keepData + `]}]}}
`

// Apply installs or upgrades a release from a chart's file, and gives the revision a description. It always waits for hooks.
func (h Helm) Apply(ctx context.Context, r Release, file, description string, waitForWorkloads bool) error {
	if err := h.Disk.Write(path.Join(h.Home, "plugins", keepData, "plugin.yaml"), []byte("---\n"+keepDataPlugin), 0o600); err != nil {
		return err
	}
	args := []string{
		"upgrade", r.Name, file, "--install", "--create-namespace", "--values=-", "--reset-values", "--force-conflicts", "--server-side=true",
		"--post-renderer=" + keepData, "--description=" + description, "--timeout=" + r.Timeout.String(),
	}
	if waitForWorkloads {
		args = append(args, "--wait")
	}
	_, err := h.run(ctx, r, args...)
	return err
}

// Rollback waits for no workload, since those of the earlier revision may have been unwell too.
func (h Helm) Rollback(ctx context.Context, r Release, revision int) error {
	return h.runOn(ctx, r, revision, "rollback", r.Name, strconv.Itoa(revision), "--force-conflicts", "--server-side=true")
}

// Uninstall is for a release that is there.
func (h Helm) Uninstall(ctx context.Context, r Release) error {
	// Not with --ignore-not-found, which takes any failure to read the release for its absence.
	return h.runOn(ctx, r, 0, "uninstall", r.Name)
}

// runOn is for a command whose errors may quote the values of an earlier revision. 0 is the last.
func (h Helm) runOn(ctx context.Context, r Release, revision int, args ...string) (err error) {
	if r.Values, err = h.run(ctx, r, "get", "values", r.Name, "--output=yaml", "--revision="+strconv.Itoa(revision)); err == nil {
		_, err = h.run(ctx, r, append(args, "--timeout="+r.Timeout.String())...)
	}
	return err
}

// Manifest has the objects of a release, without its hooks.
func (h Helm) Manifest(ctx context.Context, r Release) (string, error) {
	return h.run(ctx, r, "get", "manifest", r.Name)
}

// Template has the objects that a chart's file would make, with its hooks, and needs no cluster.
func (h Helm) Template(ctx context.Context, r Release, file string, kubernetes domain.Version) (string, error) {
	return h.run(ctx, r, "template", r.Name, file, "--values=-", "--skip-tests", "--kube-version="+kubernetes.String())
}

// ErrMissing says that there is no helm.
var ErrMissing = errors.New("the program helm is missing")

// Check is nil if there is a helm of the right version.
func (h Helm) Check(ctx context.Context) error {
	out, err := h.run(ctx, Release{}, "version", "--template={{.Version}}")
	if err == nil && !strings.HasPrefix(out, fmt.Sprintf("v%d.", Major)) {
		return fmt.Errorf("helm is %s", strings.TrimSpace(out))
	}
	return err
}

package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/tests/fakeapi"
	"kairos-kubeadm/utils/command"
)

// helmRevision is kept in a Secret, as helm keeps it.
type helmRevision struct {
	Revision                    int
	Status, Description, Values string
}

// failingValues are those with which an upgrade's pods never get ready.
const failingValues = "page: crash\n"

func helmSecret(release string, revision int) string {
	return fmt.Sprintf("/api/v1/namespaces/default/secrets/sh.helm.release.v1.%s.v%d", release, revision)
}

func (c *cluster) helmHistory(release string) (history []helmRevision) {
	for _, at := range c.api.Paths("sh.helm.release.v1." + release + ".v") {
		var revision helmRevision
		must(0, json.Unmarshal([]byte(c.api.Data(at, "release")), &revision))
		history = append(history, revision)
	}
	slices.SortFunc(history, func(a, b helmRevision) int { return a.Revision - b.Revision })
	return history
}

// helmRun is one run of helm, which may be cut off between any two of its writes.
type helmRun struct {
	*process
	release string
	history []helmRevision
	err     error
}

func (h *helmRun) reachable() error {
	if !h.world.quorumFrom(h.world.current(), h.host) {
		return errors.New("cluster unreachable")
	}
	return nil
}

func (h *helmRun) write(ctx context.Context, what string, do func(*fakeapi.Server)) {
	if h.err == nil {
		h.err = h.change(ctx, "helm "+what, 2*time.Second, func() error {
			err := h.reachable()
			if err == nil {
				do(h.world.current().api)
			}
			return err
		})
	}
}

func (h *helmRun) record(ctx context.Context, revision helmRevision, status string) {
	revision.Status = status
	h.write(ctx, "marks a revision "+status, func(api *fakeapi.Server) {
		fakeapi.Put(api, helmSecret(h.release, revision.Revision), corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"owner": "helm", "name": h.release}},
			Data:       map[string][]byte{"release": must(json.Marshal(revision))},
		})
	})
}

func (h *helmRun) deploy(ctx context.Context, next helmRevision, pending string, fails bool) {
	next.Revision = len(h.history) + 1
	if h.record(ctx, next, pending); fails {
		if h.record(ctx, next, "failed"); h.err == nil {
			h.err = errors.New("UPGRADE FAILED: resource not ready")
		}
		return
	}
	for _, earlier := range h.history {
		if earlier.Status == "deployed" {
			h.record(ctx, earlier, "superseded")
		}
	}
	h.record(ctx, next, "deployed")
}

func (p *process) helm(ctx context.Context, c command.Command) (out string, err error) {
	switch c.Args[0] {
	case "version":
		return "v4.2.0", nil
	case "get":
		if c.Args[1] == "values" {
			return "null", nil
		}
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: of-the-chart}}", nil
	}
	h := &helmRun{process: p, release: c.Args[1]}
	h.err = p.ask(ctx, "helm", time.Second, func() error {
		h.history = p.world.current().helmHistory(h.release)
		return h.reachable()
	})
	switch last := len(h.history) - 1; {
	case h.err != nil:
	case c.Args[0] != "upgrade" && last < 0:
		h.err = errors.New("release: not found")
	case c.Args[0] == "history":
		out = string(must(json.Marshal(h.history)))
	case c.Args[0] == "rollback":
		h.deploy(ctx, helmRevision{Description: "Rollback", Values: h.history[must(strconv.Atoi(c.Args[2]))-1].Values}, "pending-rollback", false)
	case c.Args[0] == "uninstall":
		h.record(ctx, h.history[last], "uninstalling")
		for _, revision := range h.history {
			h.write(ctx, "deletes a revision", func(api *fakeapi.Server) { api.Delete(helmSecret(h.release, revision.Revision)) })
		}
	case last >= 0 && strings.HasPrefix(h.history[last].Status, "pending"):
		h.err = errors.New("UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress")
	default:
		next := helmRevision{Values: string(must(io.ReadAll(c.Stdin)))}
		for _, arg := range c.Args {
			if text, found := strings.CutPrefix(arg, "--description="); found {
				next.Description = text
			}
		}
		h.deploy(ctx, next, map[bool]string{true: "pending-install", false: "pending-upgrade"}[last < 0], next.Values == failingValues && slices.Contains(c.Args, "--wait"))
	}
	if h.err != nil {
		return "", fmt.Errorf("\nError: %w", h.err)
	}
	return out, nil
}

// Package gitops runs the Job that applies a git repository, once for each change of its settings.
// Each run has objects of its own name, so that no earlier pod's token ever gets its rights back.
package gitops

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

const (
	ourName   = "kairos-kubeadm-gitops"
	nameLabel = "app.kubernetes.io/name"
	ourLabel  = nameLabel + "=" + ourName
	namespace = "kube-system"

	jobs     = "/apis/batch/v1/namespaces/" + namespace + "/jobs"
	pods     = "/api/v1/namespaces/" + namespace + "/pods"
	secrets  = "/api/v1/namespaces/" + namespace + "/secrets"
	accounts = "/api/v1/namespaces/" + namespace + "/serviceaccounts"
	bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
)

var shared = store.Ledger[record]{Name: ourName, Mending: "give all control planes the same settings, then delete it, and its work is done again"}

// record is what the cluster knows of its latest run.
type record struct {
	settings.Revisions
	Run api.GitOpsSummary `json:"run"`
}

// Node is one control plane's side of the comparison. Only one at a time may Start or Finish.
type Node struct {
	// Settings is nil without the section.
	Settings *domain.GitOps
	Seen     settings.Seen
	// LastRun is the run as the node last saw it running.
	LastRun api.GitOpsSummary
}

// Observe makes one request unless a Job is running. It also returns what Seen should become.
func (n Node) Observe(ctx context.Context, client *kube.Client) (Progress, settings.Seen, error) {
	_, facts, seen, err := n.look(ctx, client)
	return facts, seen, err
}

func (n Node) look(ctx context.Context, client *kube.Client) (ledger *store.Page[record], facts Progress, seen settings.Seen, err error) {
	if ledger, err = shared.Open(ctx, client); err != nil {
		return nil, Progress{}, n.Seen, err
	}
	facts, seen = Progress{Wanted: n.Settings != nil, Run: ledger.Value.Run}, n.Seen
	if facts.Wanted {
		facts.Standing, seen = ledger.Value.Judge(fingerprint.Short(n.Settings), n.Seen)
		facts.Unrecorded = seen != n.Seen
	}
	if state := facts.Run.State; state == api.RunStarting || state == api.RunRunning {
		err = n.observeJob(ctx, client, &facts)
	}
	return ledger, facts, seen, err
}

// Start runs the Job with this node's settings, unless another node was there first. It resumes a start that was cut short.
func (n Node) Start(ctx context.Context, client *kube.Client, site Site) error {
	ledger, facts, _, err := n.look(ctx, client)
	if err != nil {
		return err
	}
	stored := &ledger.Value
	switch {
	case facts.Standing == settings.News && !facts.Applying:
		revisions := stored.With(fingerprint.Short(n.Settings))
		name := fmt.Sprintf("%s-%d", ourName, revisions.Generation)
		if err := errors.Join(client.DeleteLabelled(ctx, jobs, ourLabel), revoke(ctx, client)); err != nil {
			return err
		}
		// First, so that no rights exist that the record does not know.
		*stored = record{revisions, api.GitOpsSummary{State: api.RunStarting, Job: name}}
		ledger.Replaces("run")
		if err := ledger.Save(ctx); err != nil {
			return err
		}
	case facts.Standing != settings.Current || facts.Run.State != api.RunStarting:
		return nil
	}
	r := run{name: stored.Run.Job, GitOps: *n.Settings, site: site}
	if err := errors.Join(create(ctx, client, secrets, r.secret()), create(ctx, client, accounts, r.account()), create(ctx, client, bindings, r.binding())); err != nil {
		return err
	}
	if err := create(ctx, client, jobs, r.job()); err != nil {
		return err
	}
	stored.Run.State = api.RunRunning
	return ledger.Save(ctx)
}

// Finish takes the rights and credentials of a Job that has ended, and then records its result. The Job stays, for its log.
func (n Node) Finish(ctx context.Context, client *kube.Client) error {
	ledger, facts, _, err := n.look(ctx, client)
	if err != nil || !facts.Ended {
		return err
	}
	if err := revoke(ctx, client); err != nil {
		return err
	}
	ledger.Value.Run = facts.Run
	return ledger.Save(ctx)
}

func create[T any](ctx context.Context, client *kube.Client, collection string, object T) error {
	if _, err := kube.Create(ctx, client, collection, object); !kube.Is(err, http.StatusConflict) {
		return err
	}
	return nil
}

// revoke goes by the label, so that it also finds a run that a deleted record knew of.
func revoke(ctx context.Context, client *kube.Client) error {
	return errors.Join(client.DeleteLabelled(ctx, bindings, ourLabel), client.DeleteLabelled(ctx, accounts, ourLabel), client.DeleteLabelled(ctx, secrets, ourLabel))
}

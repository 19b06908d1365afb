package addons

import (
	"context"
	"net/http"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/manifest"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/store"
)

var shared = store.Ledger[record]{Name: "kairos-kubeadm-addons", Mending: "give all control planes the same settings, then delete it, and its work is done again"}

// record is what the cluster knows of each add-on, by name.
type record map[string]entry

type entry struct {
	settings.Revisions
	// Version is the Kubernetes of the image that published the latest revision.
	Version domain.Version `json:"version,omitzero"`
	// Objects are those of the latest revision and, until it is Done, those of the ones before.
	Objects []manifest.Ref `json:"objects,omitempty"`
	// Done says that the latest revision has been applied in full.
	Done bool `json:"done,omitempty"`
	// Problems are those of the last attempt.
	Problems []problem `json:"problems,omitempty"`
	// Release is set for a chart.
	Release *release `json:"release,omitempty"`
}

type page = store.Page[record]

// amend changes the record as it is now. Manifests and charts are worked on side by side, so it may have to try again.
func amend(ctx context.Context, client *kube.Client, change func(*page)) (err error) {
	for range 5 {
		var ledger *page
		if ledger, err = shared.Open(ctx, client); err != nil {
			return err
		} else if ledger.Value == nil {
			ledger.Value = record{}
		}
		change(ledger)
		if !ledger.Exists() && len(ledger.Value) == 0 {
			return nil
		} else if err = ledger.Save(ctx); !kube.Is(err, http.StatusConflict) {
			break
		}
	}
	return err
}

// problem is why one object could not be applied or deleted.
type problem struct {
	Object  manifest.Ref `json:"object"`
	Message string       `json:"message"`
	// Invalid says that waiting is unlikely to help.
	Invalid bool `json:"invalid,omitempty"`
	// Timeouts counts the attempts in which it got no answer.
	Timeouts int `json:"timeouts,omitempty"`
}

// takeOn records the start of the tasks that pick chooses. That comes first, so that no object exists that the record does not know.
func (n Node) takeOn(ctx context.Context, client *kube.Client, pick func(review) []task, start func(task, entry) entry) (tasks []task, cluster record, err error) {
	err = amend(ctx, client, func(ledger *page) {
		tasks, cluster = pick(n.review(ledger.Value)), ledger.Value
		for _, t := range tasks {
			if cluster[t.Name] = start(t, cluster[t.Name]); t.news {
				ledger.Replaces(t.Name)
			}
		}
	})
	return tasks, cluster, err
}

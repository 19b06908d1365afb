package node

import (
	"context"
	"net/http"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/store"
)

var recordLedger = store.Ledger[plan.Record]{Name: "kairos-kubeadm"}

// readRecord returns what the control planes have published. It is zero until they have, when a node also lacks the right to read it.
func readRecord(ctx context.Context, client *kube.Client) (plan.Record, error) {
	page, err := recordLedger.Open(ctx, client)
	if kube.Is(err, http.StatusForbidden) {
		return plan.Record{}, nil
	}
	return page.Value, err
}

// updateRecord fails if another node wrote in between.
func updateRecord(ctx context.Context, client *kube.Client, change func(*plan.Record)) error {
	page, err := recordLedger.Open(ctx, client)
	if err == nil && !page.Exists() {
		// A worker may not read other Nodes, and so cannot tell by itself when its turn has come.
		err = client.LetNodesRead(ctx, recordLedger.Name)
	}
	if err != nil {
		return err
	}
	change(&page.Value)
	return page.Save(ctx)
}

// storeSettings writes those of the cluster's three documents in which changed differs from live. It restarts nothing.
func storeSettings(ctx context.Context, client *kube.Client, live, changed settings.Shared) error {
	for _, place := range []struct {
		store    func(context.Context, domain.Document) error
		was, now domain.Document
	}{
		{client.StoreClusterConfiguration, live.Cluster, changed.Cluster},
		{client.StoreKubeletConfiguration, live.Kubelet, changed.Kubelet},
		{client.StoreKubeProxyConfiguration, live.KubeProxy, changed.KubeProxy},
	} {
		if len(settings.Diff(place.was, place.now)) == 0 {
			continue
		}
		if err := place.store(ctx, place.now); err != nil {
			return err
		}
	}
	return nil
}

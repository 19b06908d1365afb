package kube

import (
	"context"
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
)

const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"

// Lease reads one of kube-system. If there is none, it has only its name.
func (c *Client) Lease(ctx context.Context, name string) (coordinationv1.Lease, error) {
	lease, err := Get[coordinationv1.Lease](ctx, c, leases+"/"+name)
	lease.Name = name
	return lease, ignore(err, http.StatusNotFound)
}

// PutLease stores what Lease has returned. raced says that another has written in between.
func (c *Client) PutLease(ctx context.Context, lease coordinationv1.Lease) (stored coordinationv1.Lease, raced bool, err error) {
	if lease.ResourceVersion == "" {
		stored, err = Create(ctx, c, leases, lease)
	} else {
		stored, err = Update(ctx, c, leases+"/"+lease.Name, lease)
	}
	return stored, Is(err, http.StatusConflict), err
}

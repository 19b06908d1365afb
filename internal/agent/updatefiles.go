package agent

import (
	"context"
	"io"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern/delivery"
)

// Inbox takes an update file that is pushed to this machine.
func (a Agent) Inbox() delivery.Inbox { return delivery.Inbox{Node: a.onDisk(), Status: a.Status()} }

func (r *remote) OpenUpdate(id string) (io.ReadSeekCloser, error) {
	return delivery.Open(r.onDisk(), id)
}

func (r *remote) AnnounceUpdate(ctx context.Context, start []byte, size int64) (api.PushPlace, error) {
	return r.Inbox().Announce(ctx, start, size)
}

// ReceiveUpdate verifies a whole file even if the link has dropped meanwhile.
func (r *remote) ReceiveUpdate(place api.PushPlace, rest io.Reader) error {
	return r.Inbox().Receive(r.life, place, rest)
}

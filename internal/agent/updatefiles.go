package agent

import (
	"context"
	"io"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern/delivery"
)

func (a Agent) inbox() delivery.Inbox { return delivery.Inbox{Node: a.onDisk(), Status: a.Status()} }

// PushUpdate takes an update file from this machine's own disk. It only adds to what the machine holds, and the service does the rest.
func (a Agent) PushUpdate(ctx context.Context, size int64, from func(offset int64) io.Reader) (api.PushPlace, error) {
	start, err := io.ReadAll(io.LimitReader(from(0), api.PushHeadSize))
	if err != nil {
		return api.PushPlace{}, err
	}
	place, err := a.inbox().Announce(ctx, start, size)
	if err != nil || place.Held {
		return place, err
	}
	return place, a.inbox().Receive(ctx, place, from(place.Offset))
}

func (r *remote) OpenUpdate(id string) (io.ReadSeekCloser, error) {
	return delivery.Open(r.onDisk(), id)
}

func (r *remote) AnnounceUpdate(ctx context.Context, start []byte, size int64) (api.PushPlace, error) {
	return r.inbox().Announce(ctx, start, size)
}

// ReceiveUpdate verifies a whole file even if the link has dropped meanwhile.
func (r *remote) ReceiveUpdate(place api.PushPlace, rest io.Reader) error {
	return r.inbox().Receive(r.life, place, rest)
}

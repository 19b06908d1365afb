package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/driver/updatefile"
)

// PushUpdate returns once the node holds an update file. from gives the file from an offset on.
// If the link drops it goes on from what the node has, as a later call does too.
func (n *Node) PushUpdate(ctx context.Context, size int64, from func(offset int64) io.Reader) (api.PushPlace, error) {
	// Only as much as the node needs for its verdict, since a slow link could not bring more within a request's time.
	var start bytes.Buffer
	if _, err := updatefile.ReadClaims(io.TeeReader(from(0), &start)); err != nil && !errors.As(err, new(*updatefile.Refused)) {
		return api.PushPlace{}, err
	}
	var reached int64
	for heard := time.Now(); ; {
		place, err := decoded[api.PushPlace](n.read(ctx, 0, func() *http.Request {
			request := newRequest(http.MethodPost, api.UpdatesPath, bytes.NewReader(start.Bytes()))
			request.URL.RawQuery = fmt.Sprint("size=", size)
			return request
		}))
		if err == nil && place.Held {
			// After a lost answer, it was this push that has brought it.
			place.Held = reached == 0
			return place, nil
		} else if err == nil {
			if err = n.pushRest(ctx, place, size, from(place.Offset)); place.Offset > reached {
				reached, heard = place.Offset, time.Time{}
			}
		}
		// A node is busy while it waits for the rest on a connection that is dead, or verifies the file.
		if heard.IsZero() || throttle.IsBusy(err) {
			heard = time.Now()
		}
		if unreached := reached == 0 && !throttle.IsBusy(err); err == nil || IsRefusal(err) || unreached {
			return place, err
		} else if time.Since(heard) > lostTime || !Pause(ctx) {
			return place, fmt.Errorf("%w; the machine keeps what it has, so run the same command again", err)
		}
	}
}

// pushRest is never repeated, since the node may have more of the file by then.
func (n *Node) pushRest(ctx context.Context, place api.PushPlace, size int64, rest io.Reader) error {
	connection, _, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	request := newRequest(http.MethodPut, api.UpdatePath+place.ID, rest)
	request.URL.RawQuery, request.ContentLength = fmt.Sprintf("serial=%d&offset=%d", place.Serial, place.Offset), size-place.Offset
	request.Header.Set(api.NodeHeader, n.Name)
	_, err = exchange(ctx, connection, request)
	return err
}

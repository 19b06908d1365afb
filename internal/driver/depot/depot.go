// Package depot is where a fleet and its operator meet: a folder in a bucket, or on a web server.
// Nothing in it is trusted for being there.
//
//	files/SERIAL.update  the update files
//	rings/RING.json      the file that a ring is offered, signed with the fleet's key
//	status/SITE.json     how a site is, signed by the site
package depot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/driver/s3"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/driver/web"
	"kairos-kubeadm/internal/machine"
)

// An offer and a status have a few kilobytes.
const (
	largestObject = 64 << 10
	objectLimit   = 2 * time.Minute
)

// FileName is where a file lies in a depot.
func FileName(serial int64) string { return fmt.Sprintf("files/%d.update", serial) }

// OfferName is where a ring's offer lies.
func OfferName(ring string) string { return "rings/" + ring + ".json" }

// source gives s3.ErrNotFound for what it does not have.
type source interface {
	GetFrom(ctx context.Context, name string, offset int64) (web.Tail, error)
}

// sink shows no object before it is whole.
type sink interface {
	PutLarge(ctx context.Context, name string, content *io.SectionReader, progress func(sent int64)) error
	Delete(ctx context.Context, name string) error
}

var errReadOnly = errors.New("nothing can be written to update.url")

// Depot is one fleet's.
type Depot struct {
	settings domain.Update
	source   source
	// sink is nil for a web server.
	sink sink
}

// Open does not connect. env may name a proxy.
func Open(network machine.Network, settings domain.Update, env map[string]string) (*Depot, error) {
	switch {
	case settings.S3 != nil:
		bucket, err := s3.New(network, "update.s3", *settings.S3, env)
		if err != nil {
			return nil, err
		}
		return &Depot{settings: settings, source: bucket, sink: bucket}, nil
	case settings.URL != "":
		folder, err := newWebFolder(network, settings, env)
		if err != nil {
			return nil, err
		}
		return &Depot{settings: settings, source: folder}, nil
	}
	return nil, errors.New("there is neither update.s3 nor update.url")
}

// Fetch opens an offered file at an offset. What it gives has yet to be verified, and ends at the size in ref or before.
func (d *Depot) Fetch(ctx context.Context, ref updatefile.Ref, offset int64) (io.ReadCloser, error) {
	if offset >= ref.Size {
		return http.NoBody, nil
	}
	name := FileName(ref.Serial)
	tail, err := d.source.GetFrom(ctx, name, offset)
	if errors.Is(err, s3.ErrNotFound) {
		return nil, fmt.Errorf("%s is offered, but is not there; upload it again with `kairos-kubeadm fleet promote --ring %s`", name, d.settings.Ring)
	} else if err != nil {
		return nil, err
	}
	switch {
	case tail.Size >= 0 && tail.Size != ref.Size:
		err = fmt.Errorf("%s has %d bytes on the server, and %d by its offer; upload it again with `kairos-kubeadm fleet promote --ring %s`", name, tail.Size, ref.Size, d.settings.Ring)
	case tail.Offset > offset:
		err = fmt.Errorf("the server sends %s from byte %d, and was asked for byte %d", name, tail.Offset, offset)
	default:
		err = d.skip(ctx, tail, offset-tail.Offset)
	}
	if err != nil {
		_ = tail.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(tail, ref.Size-offset), tail}, nil
}

// skip reads past what a server that ignores Range sends again. The caller cannot see those bytes, so their rate is limited here.
func (d *Depot) skip(ctx context.Context, r io.Reader, count int64) error {
	step, limit := int64(32<<10), rate.Inf
	if perSecond := d.settings.BytesPerSecond; perSecond > 0 {
		step, limit = min(step, perSecond), rate.Limit(perSecond)
	}
	limiter := rate.NewLimiter(limit, int(step))
	for ; count > 0; count -= step {
		step = min(step, count)
		if err := limiter.WaitN(ctx, int(step)); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, r, step); err != nil {
			return fmt.Errorf("the server cannot resume a download, and the link has dropped before its new part (%v); let the server answer Range requests", err) //nolint:errorlint // An io.EOF here is no end of the file.
		}
	}
	return nil
}

// read gives nil for an object that is not there, and one byte too many of one that is too large.
func (d *Depot) read(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, objectLimit)
	defer cancel()
	tail, err := d.source.GetFrom(ctx, name, 0)
	if errors.Is(err, s3.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer tail.Close()
	content, err := io.ReadAll(io.LimitReader(tail, largestObject+1))
	if err != nil {
		return nil, fmt.Errorf("the download of %s has broken off (%w); check the network", name, err)
	}
	return content, nil
}

func (d *Depot) write(ctx context.Context, name string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, objectLimit)
	defer cancel()
	return d.put(ctx, name, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), func(int64) {})
}

func (d *Depot) put(ctx context.Context, name string, content *io.SectionReader, progress func(sent int64)) error {
	if d.sink == nil {
		return errReadOnly
	}
	return d.sink.PutLarge(ctx, name, content, progress)
}

package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/driver/archive"
	"kairos-kubeadm/utils/retry"
)

const (
	statusTime = 30 * time.Second
	// busyTime is how long a machine may say that it is busy, and lostTime how long one may be away in the middle of something.
	busyTime = time.Minute
	lostTime = 2 * time.Minute
	// largestAnswer is above any support bundle.
	largestAnswer = 256 << 20
)

// ErrLost says that the connection ended before a request's outcome came.
var ErrLost = errors.New("the connection was lost, and the node may still carry this out")

// Node is one machine's API.
type Node struct {
	api.Machine
	site *Site
	// only, if set, is the one way to take. proven has it show a control plane's certificate.
	only   *way
	proven bool
}

// Node is the way to a machine.
func (s *Site) Node(m api.Machine) *Node { return &Node{Machine: m, site: s} }

// Label is its name, or else its address.
func (n *Node) Label() string { return cmp.Or(n.Name, n.Address) }

// ForSecrets is the node as one that is given secrets: a control plane must prove that it is one.
func (n *Node) ForSecrets() *Node {
	twin := *n
	twin.proven = n.ControlPlane
	return &twin
}

// AsControlPlane is the node as one that must prove to be a control plane, whatever it is listed as.
func (n *Node) AsControlPlane() *Node {
	twin := *n
	twin.proven = true
	return &twin
}

// Pinned is the node by no other way than the one that works now, so that a change which closes that is noticed.
func (n *Node) Pinned(ctx context.Context) (*Node, error) {
	connection, by, err := n.connect(ctx)
	if err != nil {
		return nil, err
	}
	twin := *n
	twin.only = &by
	return &twin, connection.Close()
}

func (n *Node) connect(ctx context.Context) (net.Conn, way, error) {
	ways := n.site.waysTo(n.Machine)
	if n.only != nil {
		ways = []way{*n.only}
	}
	connection, by, err := n.site.race(ctx, ways, n.Name, n.proven)
	if err == nil {
		n.site.noteWay(n.Machine, by)
	}
	return connection, by, err
}

// ask gives use the answer to a request. Each has a connection of its own.
func (n *Node) ask(ctx context.Context, build func() *http.Request, use func(net.Conn, answer) error) error {
	_, err := throttle.Repeat(ctx, busyTime, func() (done struct{}, err error) {
		connection, _, err := n.connect(ctx)
		if err != nil {
			return done, err
		}
		defer func() { _ = connection.Close() }()
		request := build()
		request.Header.Set(api.NodeHeader, n.Name)
		answered, err := exchange(ctx, connection, request)
		if err != nil {
			return done, err
		}
		return done, use(connection, answered)
	})
	return err
}

func (n *Node) read(ctx context.Context, limit time.Duration, build func() *http.Request) (data []byte, err error) {
	if limit > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	err = n.ask(ctx, build, func(connection net.Conn, a answer) (err error) {
		defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
		data, err = io.ReadAll(io.LimitReader(a.body, largestAnswer))
		return err
	})
	return data, err
}

func decoded[T any](data []byte, err error) (value T, _ error) {
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

func get[T any](ctx context.Context, n *Node, path string, limit time.Duration) (T, error) {
	return decoded[T](n.read(ctx, limit, func() *http.Request { return newRequest(http.MethodGet, path, nil) }))
}

func posting(path string, request api.Request) *http.Request {
	body, _ := json.Marshal(request) // It has nothing that could fail.
	return newRequest(http.MethodPost, path, bytes.NewReader(body))
}

// identify asks a machine that is known only by its address for its name, which its certificate must then bear out.
func (n *Node) identify(ctx context.Context) (m api.Machine, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTime)
	defer cancel()
	err = n.ask(ctx, func() *http.Request { return newRequest(http.MethodGet, api.StatusPath, nil) }, func(_ net.Conn, a answer) error {
		m = api.Machine{Name: api.Printable(a.node), Address: n.Address}
		return nil
	})
	return m, err
}

// Status is the node's.
func (n *Node) Status(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, n, api.StatusPath, statusTime)
}

// Plan is what its own files would change.
func (n *Node) Plan(ctx context.Context) (api.Status, error) {
	return get[api.Status](ctx, n, api.PlanPath, 0)
}

// Doctor returns that command's JSON.
func (n *Node) Doctor(ctx context.Context) (json.RawMessage, error) {
	return get[json.RawMessage](ctx, n, api.DoctorPath, 0)
}

// Backups are those on the node and in its S3.
func (n *Node) Backups(ctx context.Context) (archive.Listing, error) {
	return get[archive.Listing](ctx, n, api.BackupsPath, 0)
}

// Bundle is a support bundle.
func (n *Node) Bundle(ctx context.Context) ([]byte, error) {
	return n.read(ctx, 0, func() *http.Request { return newRequest(http.MethodGet, api.BundlePath, nil) })
}

// Logs are the last lines of a source.
func (n *Node) Logs(ctx context.Context, source string, lines int) ([]api.LogLine, error) {
	return decoded[[]api.LogLine](n.read(ctx, 0, func() *http.Request {
		request := newRequest(http.MethodGet, api.LogsPath+source, nil)
		request.URL.RawQuery = "lines=" + strconv.Itoa(lines)
		return request
	}))
}

// Preview is what the node makes of a cloud-config.
func (n *Node) Preview(ctx context.Context, cloudConfig []byte) (api.Preview, error) {
	return decoded[api.Preview](n.read(ctx, 0, func() *http.Request { return posting(api.PreviewPath, api.Request{CloudConfig: string(cloudConfig)}) }))
}

// Fetch copies one of the node's own backups. If the link drops, it goes on from where it was.
func (n *Node) Fetch(ctx context.Context, name string, to io.Writer) error {
	var have int64
	for heard := time.Now(); ; {
		before := have
		err := n.ask(ctx, func() *http.Request {
			request := newRequest(http.MethodGet, api.BackupPath+name, nil)
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", have))
			return request
		}, func(connection net.Conn, a answer) error {
			defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
			copied, err := io.Copy(refusing{to}, a.body)
			have += copied
			return err
		})
		if have > before {
			heard = time.Now()
		}
		if err == nil || have == 0 || IsRefusal(err) || time.Since(heard) > lostTime || !Pause(ctx) {
			return err
		}
	}
}

// refusing marks the errors of a writer, which another try would meet again.
type refusing struct{ io.Writer }

func (r refusing) Write(data []byte) (int, error) {
	written, err := r.Writer.Write(data)
	if err != nil {
		return written, Refusal{err}
	}
	return written, nil
}

// Upload sends a backup, which a restore can then name as api.Uploaded.
func (n *Node) Upload(ctx context.Context, content io.ReaderAt, size int64, sent io.Writer) error {
	_, err := n.read(ctx, 0, func() *http.Request {
		request := newRequest(http.MethodPut, api.UploadPath, io.TeeReader(io.NewSectionReader(content, 0, size), sent))
		request.ContentLength = size
		return request
	})
	return err
}

// Submit follows a request to its end, also over a link that drops. If ctx ends, the request is canceled.
// An error of the node's own is a Refusal.
func (n *Node) Submit(ctx context.Context, request api.Request, terminal api.Terminal) (outcome api.Outcome, err error) {
	request.ID = rand.Text()
	var shown int
	var consent *bool
	follow := func() error {
		var sent bool
		err := n.ask(ctx, func() *http.Request { sent = true; return upgrading(posting(api.RequestsPath, request)) }, func(connection net.Conn, a answer) (err error) {
			// A service tells all from the start again.
			heard := 0
			// Nothing may be said for long, so the connection's own probes must tell when it is dead.
			buffered, _ := a.rest.Peek(a.rest.Buffered())
			_ = connection.SetDeadline(time.Time{})
			outcome, err = api.Follow(ctx, struct {
				io.Reader
				io.Writer
			}{io.MultiReader(bytes.NewReader(buffered), connection), connection}, api.Terminal{
				Ask: func(consequence string) bool {
					if consent == nil {
						consent = new(terminal.Ask(api.Printable(consequence)))
					}
					return *consent
				},
				Say: func(line string) {
					if heard++; heard > shown {
						shown = heard
						terminal.Say(api.PrintableLines(line))
					}
				},
			})
			return err
		})
		// It may have arrived, even if no answer has.
		request.Resumed = request.Resumed || sent && !throttle.IsBusy(err)
		return err
	}
	err = follow()
	for err != nil && request.Resumed && !IsRefusal(err) {
		if lost := retry.Until(ctx, lostTime, time.Second, func(ctx context.Context) error { _, err := n.Status(ctx); return err }); lost != nil || !Pause(ctx) {
			return outcome, fmt.Errorf("%w (%w); see `kairos-kubeadm status`", ErrLost, err)
		}
		err = follow()
	}
	if outcome.Error, outcome.Text = api.PrintableLines(outcome.Error), api.PrintableLines(outcome.Text); outcome.Error != "" {
		return outcome, Refusal{outcome.Err()}
	}
	return outcome, err
}

// Pause is the time between two looks at a machine. It reports whether ctx still lasts.
func Pause(ctx context.Context) bool { return delay.For(ctx, time.Second) }

package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/throttle"
)

const (
	// connectTime is for one hop, with its handshake, over a ship's link.
	connectTime = 8 * time.Second
	// headStart is how long one way is tried alone, before the next is tried beside it.
	headStart = 500 * time.Millisecond
	// silence is how long a machine may send nothing. It is longer than the machine may take for an answer.
	silence = 4 * time.Minute
)

// way leads to a machine: to its address, or through the control plane at that address.
type way struct {
	address string
	relayed bool
}

// Refusal is a machine's answer that it will not do something. Trying again does not help.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

// IsRefusal tells such an answer from a machine that could not be reached.
func IsRefusal(err error) bool { return errors.As(err, new(Refusal)) }

// dial gives up on a silent connection within half a minute.
func dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4}}
	return dialer.DialContext(ctx, "tcp", address)
}

func (s *Site) connect(ctx context.Context, by way, name string, controlPlane bool) (net.Conn, error) {
	var below net.Conn
	var err error
	if by.relayed {
		below, err = s.relay(ctx, by.address, name)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	if !by.relayed {
		below, err = s.dial(ctx, by.address)
	}
	if err != nil {
		return nil, err
	}
	config, err := s.credentials.tlsFor(name, controlPlane)
	secured := tls.Client(below, config)
	if err == nil {
		err = secured.HandshakeContext(ctx)
	}
	if err != nil {
		_ = below.Close()
		if errors.Is(err, io.EOF) || strings.Contains(err.Error(), "internal error") {
			err = fmt.Errorf("%w, so that machine is busy, or is not in a cluster yet", err)
		}
		return nil, fmt.Errorf("%s: %w", cmp.Or(name, by.address), err)
	}
	return secured, nil
}

// relay returns a connection that the control plane passes on, and can neither read nor alter.
func (s *Site) relay(ctx context.Context, through, name string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*connectTime)
	defer cancel()
	connection, err := s.connect(ctx, way{address: through}, "", true)
	if err != nil {
		return nil, err
	}
	if _, err := exchange(ctx, connection, upgrading(newRequest(http.MethodGet, api.RelayPath+name, nil))); err != nil {
		_ = connection.Close()
		if throttle.IsBusy(err) {
			return nil, err
		}
		// That it cannot reach the other says nothing of the other's will.
		return nil, fmt.Errorf("through %s: %s", through, err.Error())
	}
	return connection, connection.SetDeadline(time.Time{})
}

// race returns the first of the ways that leads to the machine.
func (s *Site) race(ctx context.Context, ways []way, name string, controlPlane bool) (net.Conn, way, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		net.Conn
		by  way
		err error
	}
	ended := make(chan attempt)
	failures := map[way]error{}
	for begun := 0; len(failures) < len(ways); {
		if begun < len(ways) {
			go func(by way) {
				connection, err := s.connect(ctx, by, name, controlPlane)
				select {
				case ended <- attempt{connection, by, err}:
				case <-ctx.Done():
					if err == nil {
						_ = connection.Close()
					}
				}
			}(ways[begun])
			begun++
		}
		select {
		case a := <-ended:
			if a.err == nil {
				return a.Conn, a.by, nil
			}
			failures[a.by] = a.err
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, way{}, ctx.Err()
		}
	}
	if len(ways) == 0 {
		return nil, way{}, errors.New("its address is not known")
	}
	for _, err := range failures {
		if throttle.IsBusy(err) {
			return nil, way{}, err
		}
	}
	return nil, way{}, failures[ways[0]]
}

func newRequest(method, path string, body io.Reader) *http.Request {
	// The method and the host are ours, and the path is escaped.
	request, _ := http.NewRequest(method, (&url.URL{Scheme: "https", Host: "node", Path: path}).String(), body)
	return request
}

func upgrading(request *http.Request) *http.Request {
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", api.Protocol)
	return request
}

// answer is a machine's to one request. It is read from body or, after an upgrade, from rest.
type answer struct {
	node string
	body io.Reader
	rest *bufio.Reader
}

// exchange sends a request, and returns an error for any answer but success.
func exchange(ctx context.Context, connection net.Conn, request *http.Request) (answer, error) {
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	// A machine that refuses a request does not read it to its end, and has then said why.
	sent := request.Write(patient{connection})
	rest := bufio.NewReader(patient{connection})
	response, err := http.ReadResponse(rest, request) //nolint:bodyclose // The connection is closed.
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		return answer{}, Refusal{fmt.Errorf("it refuses your certificate (%w); `kairos-kubeadm kubeconfig` issues a new one", remote.Err)}
	} else if err != nil {
		return answer{}, cmp.Or(ctx.Err(), sent, err)
	} else if response.StatusCode < http.StatusMultipleChoices {
		return answer{response.Header.Get(api.NodeHeader), response.Body, rest}, nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10))
	err = errors.New(cmp.Or(api.Printable(strings.TrimSpace(string(text))), response.Status))
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return answer{}, throttle.Busy(err, response.Header)
	case http.StatusRequestTimeout:
		// The link has stalled, which says nothing of the machine's will.
		return answer{}, err
	}
	return answer{}, Refusal{err}
}

// patient ends a transfer that has stopped moving, however long it is.
type patient struct{ net.Conn }

func (p patient) Read(data []byte) (int, error) {
	_ = p.SetReadDeadline(time.Now().Add(silence))
	return p.Conn.Read(data)
}

func (p patient) Write(data []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(silence))
	return p.Conn.Write(data)
}

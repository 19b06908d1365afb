//go:build e2e

package e2e

import (
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing/iotest"
	"time"

	"kairos-kubeadm/tests/lab"
)

// droppingLink leads to a bucket. It breaks each of a node's downloads of an update file off, after a number of bytes.
type droppingLink struct {
	url   string
	after int64

	mu    sync.Mutex
	asked map[string][]objectRequest
}

// objectRequest is a node's for an object, from a byte on.
type objectRequest struct {
	name string
	from int64
}

func (c *cluster) newDroppingLink(bucket string, after int64) *droppingLink {
	c.t.Helper()
	target, err := url.Parse(bucket)
	c.must(err)
	address := net.JoinHostPort(lab.BalancerHost, "9001")
	listener, err := c.lab.Listen(c.ctx, address)
	c.must(err)
	link := &droppingLink{url: "http://" + address, after: after, asked: map[string][]objectRequest{}}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // It is signed.
		},
		Transport:      &http.Transport{DialContext: c.lab.Dial, DisableKeepAlives: true, DisableCompression: true},
		ModifyResponse: link.pass,
		FlushInterval:  -1,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	server := &http.Server{Handler: proxy, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { _ = server.Close() })
	return link
}

func (l *droppingLink) pass(response *http.Response) error {
	r := response.Request
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	// The workstation has a good link.
	if r.Method != http.MethodGet || host == lab.BalancerHost {
		return nil
	}
	from, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(r.Header.Get("Range"), "bytes="), "-"), 10, 64)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked[host] = append(l.asked[host], objectRequest{path.Base(r.URL.Path), from})
	if response.ContentLength > l.after {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(io.LimitReader(response.Body, l.after), iotest.ErrReader(errors.New("the link has dropped"))), response.Body}
	}
	return nil
}

// offsets has the first byte of each request that a node has made for an object.
func (l *droppingLink) offsets(n *node, name string) (from []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.asked[n.Address.String()] {
		if r.name == name {
			from = append(from, r.from)
		}
	}
	return from
}

// Package web reaches a server outside the site, over a link that may be slow, or drop.
package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"kairos-kubeadm/domain"
)

const (
	dialTimeout = 10 * time.Second
	// LongestSilence bounds a transfer by its progress, since a slow link may need hours.
	LongestSilence = time.Minute
)

// Transport trusts ca, which is PEM, beside the system's. env may name a proxy.
// A connection fails once nothing has moved on it for the time that silence gives.
func Transport(ca string, env map[string]string, silence func() time.Duration) *http.Transport {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(ca))
	proxy := (&httpproxy.Config{HTTPProxy: env[domain.HTTPProxy], HTTPSProxy: env[domain.HTTPSProxy], NoProxy: env[domain.NoProxy]}).ProxyFunc()
	return &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, silence()}, nil
		},
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		// Calls are far apart.
		DisableKeepAlives:  true,
		DisableCompression: true,
	}
}

type impatientConn struct {
	net.Conn
	silence time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}

// Do sends a request. Its error does not hold the URL, which after a redirect may have a credential.
func Do(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return response, err
}

// From gives the header that asks for a file from an offset on.
func From(offset int64) http.Header {
	if offset == 0 {
		return http.Header{}
	}
	return http.Header{"Range": {fmt.Sprintf("bytes=%d-", offset)}}
}

// Tail is a file from Offset to its end. A server may begin earlier than it was asked to.
type Tail struct {
	io.ReadCloser
	Offset int64
	// Size is that of the whole file, or -1 if the server does not say.
	Size int64
}

// TailOf takes over the body of a successful answer to a GET.
func TailOf(response *http.Response) (Tail, error) {
	tail := Tail{ReadCloser: response.Body, Size: response.ContentLength}
	// rclone sends a part with 200.
	if response.StatusCode != http.StatusPartialContent && response.Header.Get("Content-Range") == "" {
		return tail, nil
	}
	var last int64
	tail.Size = -1
	// The size may be a star.
	if read, _ := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &tail.Offset, &last, &tail.Size); read < 2 || tail.Offset < 0 {
		_ = response.Body.Close()
		return Tail{}, errors.New("the server sends a part of the file, and does not say which")
	}
	return tail, nil
}

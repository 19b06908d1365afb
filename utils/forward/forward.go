// Package forward passes TCP connections on to another address.
package forward

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// Serve passes each connection to listener on to target, until ctx ends.
// It returns once the listener and all connections are closed.
func Serve(ctx context.Context, listener net.Listener, target string) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var open sync.WaitGroup
	defer open.Wait()
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		open.Go(func() { pass(ctx, client, target) })
	}
}

func pass(ctx context.Context, client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	Join(ctx, client, server)
}

// Join passes data between two connections until one ends, or ctx does. The caller then closes both.
func Join(ctx context.Context, client, server net.Conn) {
	ended := make(chan struct{}, 2)
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		ended <- struct{}{}
	}
	go pump(server, client)
	go pump(client, server)
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

// Package etcd looks at and changes the members of a cluster's own etcd.
package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/utils/retry"
)

const timeout = 5 * time.Second

// Cluster is an etcd cluster, reached at any of its client URLs.
type Cluster struct {
	urls []string
	tls  *tls.Config
}

// New prepares access with etcd's CA certificate and a client certificate. It does not connect.
func New(urls []string, ca []byte, client pki.Pair) (*Cluster, error) {
	certificate, err := tls.X509KeyPair(client.Cert, client.Key)
	if err != nil {
		return nil, fmt.Errorf("load etcd's client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("etcd's CA certificate is not readable")
	}
	return &Cluster{urls, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}}, nil
}

// at runs use against the one member at clientURL, never through a proxy.
func (c *Cluster) at(ctx context.Context, clientURL string, limit time.Duration, use func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// The client would retry a closed port until the deadline.
	target, err := url.Parse(clientURL)
	if err != nil {
		return err
	}
	probe, err := (&net.Dialer{Timeout: timeout / 2}).DialContext(ctx, "tcp", target.Host)
	if err != nil {
		return err
	}
	_ = probe.Close()

	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{clientURL}, TLS: c.tls, Logger: zap.NewNop(), Context: ctx,
		DialOptions: []grpc.DialOption{grpc.WithNoProxy()},
	})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return use(ctx, client)
}

// anywhere runs use against one member after another until it works.
func (c *Cluster) anywhere(ctx context.Context, use func(context.Context, *clientv3.Client) error) error {
	err := errors.New("no member is known")
	for _, clientURL := range c.urls {
		if err = c.at(ctx, clientURL, timeout, use); err == nil {
			return nil
		}
	}
	return fmt.Errorf("etcd: %w", err)
}

// Member is one member of the cluster.
type Member struct {
	ID uint64
	// Name is the node's; it is empty until the member has first started.
	Name string
	// Host is the address of its peer URL.
	Host    string
	Learner bool
	// Healthy says that it has just served a read that needs quorum. Learners cannot.
	Healthy bool
}

// Members lists the members that a quorum agrees on, and checks each.
func (c *Cluster) Members(ctx context.Context) ([]Member, error) {
	var list *clientv3.MemberListResponse
	err := c.anywhere(ctx, func(ctx context.Context, client *clientv3.Client) (err error) {
		list, err = client.MemberList(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	members := make([]Member, len(list.Members))
	var checks sync.WaitGroup
	for i, listed := range list.Members {
		members[i] = Member{ID: listed.ID, Name: listed.Name, Learner: listed.IsLearner}
		for _, peerURL := range listed.PeerURLs {
			if peer, err := url.Parse(peerURL); err == nil {
				members[i].Host = peer.Hostname()
			}
		}
		if !listed.IsLearner && len(listed.ClientURLs) > 0 {
			checks.Go(func() { members[i].Healthy = c.at(ctx, listed.ClientURLs[0], timeout, read) == nil })
		}
	}
	checks.Wait()
	return members, nil
}

func read(ctx context.Context, client *clientv3.Client) error {
	_, err := client.Get(ctx, "health")
	return err
}

// Remove takes a member out of the cluster. etcd refuses for a few seconds after any member has reconnected.
func (c *Cluster) Remove(ctx context.Context, id uint64) error {
	return retry.Until(ctx, time.Minute, time.Second, func(ctx context.Context) error {
		return c.anywhere(ctx, func(ctx context.Context, client *clientv3.Client) error {
			if _, err := client.MemberRemove(ctx, id); !errors.Is(err, rpctypes.ErrMemberNotFound) {
				return err
			}
			return nil
		})
	})
}

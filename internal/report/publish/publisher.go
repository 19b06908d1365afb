package publish

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/utils/retry"
)

const (
	// gather lets a run of short steps become one write.
	gather = 2 * time.Second
	// A node that may not write tries seldom, since nodes are many.
	longestBackoff = 10 * time.Minute
)

// ErrNoCluster says that the node is in no cluster to tell.
var ErrNoCluster = errors.New("the node is not a member")

// Cluster is all that a node needs to show its status.
type Cluster interface {
	Node(ctx context.Context, name string) (corev1.Node, error)
	// Annotate removes the annotations whose value is "".
	Annotate(ctx context.Context, name string, annotations map[string]string) error
	NodeEvent(ctx context.Context, node corev1.Node, event corev1.Event) error
	Close()
}

// Publisher makes requests only after a change, and only in Run, so no caller waits for the API.
type Publisher struct {
	connect func() (Cluster, error)
	boot    string
	log     logrus.FieldLogger
	wake    chan struct{}

	mu     sync.Mutex
	latest api.Status
	// failing says that a write is due already, and must keep its backoff.
	failing bool
}

// New returns a publisher that connects anew for each write, since credentials are renewed. boot is the ID of the machine's.
func New(connect func() (Cluster, error), boot string, log logrus.FieldLogger) *Publisher {
	return &Publisher{connect: connect, boot: boot, log: log, wake: make(chan struct{}, 1)}
}

// Offer replaces the status to show.
func (p *Publisher) Offer(s api.Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, hadRole := changes(p.latest, p.boot, nil), p.latest.Role != ""
	if p.latest = s.Redacted(); !hadRole {
		// It may have been written by a reset that was then called off.
		before[api.ResetAnnotation] = "maybe"
	}
	p.wakeUnlessShown(before)
}

// Saw takes the Node's annotations from a read that was made anyway. If they are wrong, as after a restore, they are set again.
func (p *Publisher) Saw(annotations map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest.Kind != "" && !p.failing {
		p.wakeUnlessShown(annotations)
	}
}

func (p *Publisher) wakeUnlessShown(annotations map[string]string) {
	if len(changes(p.latest, p.boot, annotations)) == 0 {
		return
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (p *Publisher) Run(ctx context.Context) {
	var again <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-again:
		}
		if !delay.For(ctx, gather) {
			return
		}
		err := p.write(ctx, p.take())
		if err == nil || errors.Is(err, ErrNoCluster) {
			failures, again = 0, nil
		} else {
			if failures++; failures == 1 && ctx.Err() == nil {
				p.log.WithError(err).Info("The Node does not show this status yet; that is tried again.")
			}
			again = time.After(retry.Backoff(failures, gather, longestBackoff))
		}
		p.mu.Lock()
		p.failing = failures > 0
		p.mu.Unlock()
	}
}

// take returns the latest status, which answers every wake-up so far.
func (p *Publisher) take() api.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.wake:
	default:
	}
	return p.latest
}

func (p *Publisher) write(ctx context.Context, s api.Status) error {
	cluster, err := p.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()
	node, err := cluster.Node(ctx, s.Node)
	if err != nil {
		return err
	}
	due := changes(s, p.boot, node.Annotations)
	if len(due) == 0 {
		return nil
	}
	// Before the annotation that counts them, so that none is left out.
	for _, repair := range untold(s, node.Annotations) {
		told := corev1.Event{Type: corev1.EventTypeWarning, Reason: "Repaired", Action: string(repair.Reason), Message: shortened(api.Day(repair.At) + ": " + repair.Text())}
		if err := cluster.NodeEvent(ctx, node, told); err != nil && !kube.Is(err, http.StatusForbidden) {
			return err
		}
	}
	if err := cluster.Annotate(ctx, s.Node, due); err != nil || sameState(s, node.Annotations) {
		return err
	}
	// An event is not tried again: the annotations are the record.
	if err := cluster.NodeEvent(ctx, node, event(s)); err != nil && ctx.Err() == nil {
		p.log.WithError(err).Warn("The cluster did not take an event.")
	}
	return nil
}

func event(s api.Status) corev1.Event {
	kind, message := corev1.EventTypeNormal, s.Message
	switch {
	case s.Kind == api.KindBlocked:
		kind = corev1.EventTypeWarning
	case s.Kind == api.KindWait && s.LastError != "":
		kind, message = corev1.EventTypeWarning, message+" Last error: "+s.LastError
	}
	return corev1.Event{Type: kind, Reason: string(s.Reason), Message: shortened(message)}
}

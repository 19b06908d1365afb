package publish

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
)

const (
	// joinAction begins the action of an event from a machine that has not joined. Its state follows.
	joinAction = "Join"
	// joinGrace is how long a join may take before it is worth an event.
	joinGrace = time.Minute
	// joinRepeat is how often the event is sent again, and joinLasts how long it counts.
	joinRepeat = 5 * time.Minute
	joinLasts  = 2*joinRepeat + time.Minute
)

// Announce tells the cluster, until ctx ends, why this machine has not joined it. It has no Node to annotate, so it sends events
// with the rights of its token. A machine that the cluster does not let in at all stays unknown to it.
func (p *Publisher) Announce(ctx context.Context, joining func() bool, connect func(context.Context) (Cluster, error)) {
	var sent corev1.Event
	var sentAt time.Time
	for wasJoining := joining(); ; {
		if !delay.For(ctx, joinGrace) {
			return
		}
		overdue := wasJoining
		if wasJoining = joining(); !wasJoining || !overdue {
			continue
		}
		p.mu.Lock()
		s := p.latest
		p.mu.Unlock()
		due := event(s)
		if due.Action = joinAction + string(s.Kind); s.Kind == api.KindAct && s.LastError != "" {
			due.Message = shortened(s.Message + " Last error: " + s.LastError)
		}
		if due.Action == sent.Action && due.Message == sent.Message && time.Since(sentAt) < joinRepeat {
			continue
		}
		// The status on the machine says why the cluster cannot be reached.
		if cluster, err := connect(ctx); err == nil {
			if cluster.NodeEvent(ctx, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Node}}, due) == nil {
				sent, sentAt = due, time.Now()
			}
			cluster.Close()
		}
	}
}

// joiners are the machines whose last word, among events that are oldest first, is a recent one of their join.
func joiners(events []corev1.Event, now time.Time) map[string]api.Decision {
	found := map[string]api.Decision{}
	for _, event := range events {
		name := api.Printable(event.InvolvedObject.Name)
		state, joining := strings.CutPrefix(event.Action, joinAction)
		// Whoever has the token may write these, and none may pass for a member.
		if delete(found, name); joining && now.Sub(event.CreationTimestamp.Time) < joinLasts && slices.Contains([]api.Kind{api.KindAct, api.KindWait, api.KindBlocked}, api.Kind(state)) {
			found[name] = api.Decision{Kind: api.Kind(state), Reason: api.Reason(api.Printable(event.Reason)), Message: "It has not joined yet. " + api.Printable(event.Message) + " `status` on it says more."}
		}
	}
	return found
}

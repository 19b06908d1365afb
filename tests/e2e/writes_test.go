//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/tests/lab"
)

// writes is a client that stores a new object twice a second, and remembers which were acknowledged.
type writes struct {
	c    *cluster
	stop func()

	mu           sync.Mutex
	attempts     int
	acknowledged []string
}

func (n *node) keepWriting(api *lab.API) *writes {
	ctx, cancel := context.WithCancel(n.c.ctx)
	var running sync.WaitGroup
	w := &writes{c: n.c, stop: func() { cancel(); running.Wait() }}
	n.c.t.Cleanup(w.stop)
	prefix := "write-" + strings.ToLower(rand.Text()[:5]) + "-"
	running.Go(func() {
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			w.attempts++
			name := prefix + strconv.Itoa(w.attempts)
			if api.Create(ctx, configMaps, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}) == nil {
				w.mu.Lock()
				w.acknowledged = append(w.acknowledged, name)
				w.mu.Unlock()
			}
		}
	})
	return w
}

func (w *writes) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.acknowledged)
}

// more waits until further writes have been acknowledged, and returns how many have been in all.
func (w *writes) more() int {
	w.c.t.Helper()
	const some = 5
	enough := w.count() + some
	w.c.wait("the cluster takes writes", short, func() error {
		if w.count() < enough {
			return errors.New("too few have been acknowledged")
		}
		return nil
	})
	return w.count()
}

// checkNoneLost stops the client.
func (w *writes) checkNoneLost(via *node) {
	w.c.t.Helper()
	w.checkLostOnly(via, 0, 0)
}

// checkLostOnly is checkNoneLost for a run in which those between two counts may be gone.
func (w *writes) checkLostOnly(via *node, from, to int) {
	w.c.t.Helper()
	w.stop()
	if len(w.acknowledged) == 0 {
		w.c.t.Fatal("the cluster took no write")
	}
	stored, lost := get[metav1.PartialObjectMetadataList](via, configMaps).Items, 0
	for i, name := range w.acknowledged {
		if slices.ContainsFunc(stored, func(o metav1.PartialObjectMetadata) bool { return o.Name == name }) {
			continue
		} else if lost++; i < from || i >= to {
			w.c.t.Fatalf("%s was acknowledged and is gone", name)
		}
	}
	w.c.lab.Logf("%d of %d writes were acknowledged, and %d of those are lost", len(w.acknowledged), w.attempts, lost)
}

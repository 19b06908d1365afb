// Package fleetreport puts a site's signed status into its fleet's bucket.
// It works beside the loop, so it also reports during a long action, and a dead link holds nothing up.
package fleetreport

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/beacon"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/driver/kairos"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/utils/retry"
)

const (
	// gather lets a run of short steps become one report.
	gather = 2 * time.Second
	// lookEvery is how soon a change in the site's health, or of the control plane that reports, is noticed.
	lookEvery = time.Minute
	// patience is short, since a report matters most when the API hangs.
	patience   = 30 * time.Second
	firstRetry = 10 * time.Second
)

// Reporter makes requests only in Run.
type Reporter struct {
	look func() *concern.Node
	log  logrus.FieldLogger
	wake chan struct{}

	mu      sync.Mutex
	latest  api.Status
	problem error

	// sent is the gist of what the bucket has had since sentAt.
	sent   string
	sentAt time.Time
}

// New takes a look at the node's files.
func New(look func() *concern.Node, log logrus.FieldLogger) *Reporter {
	return &Reporter{look: look, log: log, wake: make(chan struct{}, 1)}
}

// Offer replaces this node's own status.
func (r *Reporter) Offer(s api.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	news := r.latest.Kind == "" || !s.ConfigRead.Equal(r.latest.ConfigRead) || progress(s.Update) != progress(r.latest.Update)
	if r.latest = s; news {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

// Problem is why the last report has failed, or nil.
func (r *Reporter) Problem() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.problem
}

// Run works until ctx ends.
func (r *Reporter) Run(ctx context.Context) {
	var again <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-r.wake:
			if !delay.For(ctx, gather) {
				return
			}
		}
		n := r.look()
		err := r.report(ctx, n)
		if failures++; err == nil {
			failures = 0
		} else if failures == 1 && ctx.Err() == nil {
			r.log.WithError(err).Warn("The site's status has not reached the fleet's bucket; that is tried again.")
		}
		r.mu.Lock()
		r.problem = err
		r.mu.Unlock()
		// Without the settings, only a new config brings work.
		if again = nil; hasBucket(n) {
			again = time.After(r.pause(n.Config.Update.Every(), failures))
		}
	}
}

func (r *Reporter) pause(interval time.Duration, failures int) time.Duration {
	if failures > 0 {
		return retry.Backoff(failures, firstRetry, interval)
	} else if left := interval - time.Since(r.sentAt); left > 0 {
		return min(left, lookEvery)
	}
	return min(interval, lookEvery)
}

func hasBucket(n *concern.Node) bool {
	return n.Config.Role.IsControlPlane() && n.Config.Update != nil && n.Config.Update.S3 != nil
}

// report sends one if that is this node's job, and one is due or the site's lot has changed.
func (r *Reporter) report(ctx context.Context, n *concern.Node) error {
	if !hasBucket(n) || !n.Joined() || !n.IsControlPlane() || n.State.Reset != nil {
		return nil
	}
	r.mu.Lock()
	own := r.latest
	r.mu.Unlock()
	own.Node = n.Name()
	report, ours := survey(ctx, n, own)
	if !ours {
		r.sent = ""
		return nil
	}
	settings := *n.Config.Update
	report.Time, report.Reporter, report.Image = time.Now().UTC().Truncate(time.Second), n.Name(), kairos.Booted(n.Disk).Version
	report.Ring, report.IntervalSeconds = settings.Ring, int64(settings.Every().Seconds())
	news := n.Goal() + gist(report)
	if news == r.sent && time.Since(r.sentAt) < settings.Every() {
		return nil
	}
	if err := send(ctx, n, report.Tidied()); err != nil {
		return err
	}
	r.sent, r.sentAt = news, time.Now()
	return nil
}

// survey reads the site, unless another control plane is the one to report.
func survey(ctx context.Context, n *concern.Node, own api.Status) (report api.SiteReport, ours bool) {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var first string
	var overview publish.Overview
	err := n.WithAdmin(func(admin concern.Admin) error {
		for _, peer := range n.State.FormerPeers {
			admin.Client.Also(peer)
		}
		_, servers, err := admin.APIServers(asking)
		if err != nil {
			return err
		}
		for _, server := range servers {
			if !server.Version.IsZero() && (first == "" || server.Node < first) {
				first = server.Node
			}
		}
		if first == "" || first == n.Name() {
			overview, err = publish.Read(asking, admin.Client, &own)
		}
		return err
	})
	before := func(word beacon.Word) bool { return word.Proven && word.API != "" && word.Node < n.Name() }
	switch {
	case first != "" && first != n.Name(), first == "" && slices.ContainsFunc(n.AskAround(ctx), before):
		return report, false
	case err != nil:
		return summarizeAlone(own, err), true
	}
	return summarize(own, overview), true
}

func send(ctx context.Context, n *concern.Node, report api.SiteReport) error {
	settings := *n.Config.Update
	read := func(name string) []byte { return n.Disk.Content(n.Files().InPKI(name)) }
	signed, err := depot.SignStatus(pki.Pair{Cert: read("apiserver.crt"), Key: read("apiserver.key")}, read("ca.crt"), settings.Fleet, settings.Site, report)
	if err != nil {
		return err
	}
	bucket, err := depot.Open(n.Network, settings, n.Config.Environment())
	if err != nil {
		return err
	}
	return bucket.PutStatus(ctx, signed)
}

func progress(u *api.UpdateSummary) string {
	if u == nil {
		return ""
	}
	return fmt.Sprint(u.State, u.Serial, u.Applied, u.Paused)
}

// gist is what is worth a report out of turn. Words and routine work are not, since a link may be paid for by the byte.
func gist(r api.SiteReport) string {
	if r.State == api.KindAct {
		r.State = api.KindConverged
	}
	return fmt.Sprint(progress(&r.Update), r.State, r.Health, r.Kubernetes, r.Image)
}

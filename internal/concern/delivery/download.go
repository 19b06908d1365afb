package delivery

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/depot"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/engine"
)

const (
	firstRetry = 2 * time.Second
	// quietFailures is how often in a row a link may fail before that is worth a word.
	quietFailures = 2
)

// port is what differs between two errors of one cause.
var port = regexp.MustCompile(`:[0-9]+`)

// watchGoal is "" unless this is the site's one machine that asks the depot. It changes with the settings for that.
func watchGoal(n *concern.Node) string {
	ready := slices.IndexFunc(n.Cluster.APIServers, func(server concern.APIServer) bool { return !server.Version.IsZero() })
	if u := n.Config.Update; u.URL == "" && u.S3 == nil || ready < 0 || n.Cluster.APIServers[ready].Node != n.Name() {
		return ""
	}
	return fingerprint.Short(n.Config.Update) + n.Goal()
}

// watch asks the depot for as long as this machine is to, and writes only when the outcome changes. So a settled node stays settled.
func (n *facts) watch(ctx context.Context) error {
	goal, every := n.Goals[api.ByDownload], n.Config.Update.Every()
	var tries engine.Tries
	for ctx.Err() == nil {
		before := n.room.shelf().arriving()
		err := n.download(ctx)
		if err != nil && !slices.Equal(before, n.room.shelf().arriving()) {
			tries.Failures = 0
		}
		tries = tries.Then(goal, err)
		pause := every
		if tries.Reason == TransferFailed {
			pause = engine.Backoff{First: firstRetry, Longest: every}.After(tries.Failures)
		}
		if quiet := tries.Reason == TransferFailed && tries.Failures <= quietFailures; ctx.Err() == nil && !quiet {
			n.noteDownload(tries)
		}
		delay.For(ctx, pause)
	}
	return engine.ErrNoAttempt
}

// noteDownload writes only what is news.
func (n *facts) noteDownload(tries engine.Tries) {
	note := noteOf(n.Disk, api.ByDownload)
	noted, _ := note.Read()
	if port.ReplaceAllString(noted.Error, "") == port.ReplaceAllString(tries.Error, "") && (tries.Error == "" || noted.Goal == tries.Goal) {
		return
	} else if tries.Error != "" {
		n.Log.Warn(tries.Error)
	}
	if note.Write(tries) != nil {
		n.Log.Warn("The outcome of the look for an update file cannot be noted.")
	}
}

func (n *facts) download(ctx context.Context) error {
	settings := *n.Config.Update
	place, key := settings.URL, "update.url"
	if settings.S3 != nil {
		place, key = fingerprint.Short(settings.Redacted().S3), "update.s3"
	}
	from, err := depot.Open(n.Network, settings, n.Config.Environment())
	var offer updatefile.Ref
	if err == nil {
		offer, err = from.Offer(ctx)
	}
	if err != nil {
		return problem("The offer at "+key, err)
	}
	t := transfer{shelf: n.room.shelf, way: api.ByDownload, ref: offer}
	// Days may have gone into the part, so it stays while the offer is only missing.
	if offer == (updatefile.Ref{}) {
		return nil
	} else if err := t.shelf().dropParts(api.ByDownload, t.part()); err != nil || !n.mustDownload(offer) {
		return problem("The offer at "+key, err)
	}
	t.open = func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		content, err := from.Fetch(ctx, offer, offset)
		return struct {
			io.Reader
			io.Closer
		}{throttle.Reader(ctx, content, settings.BytesPerSecond), content}, err
	}
	asked := time.Now()
	t.goOn = func(ctx context.Context) bool {
		// What had failed works again, and the rest may take days.
		n.noteDownload(engine.Tries{})
		if time.Since(asked) >= settings.Every() {
			if latest, err := from.Offer(ctx); err == nil && latest != offer {
				return false
			}
			asked = time.Now()
		}
		return n.mustDownload(offer)
	}
	return problem(fmt.Sprintf("The update file %d from %s", offer.Serial, key), n.arrived(offer, key, t.pull(ctx, place)))
}

// mustDownload is false if a machine of the site has the file or a newer one, unless the copies there are refused.
func (n *facts) mustDownload(offer updatefile.Ref) bool {
	s := n.room.shelf()
	onSite := len(s.demand.From) > 0 && s.demand.Wanted.Serial >= offer.Serial
	if fetched, _ := noteOf(n.Disk, api.ByPeer).Read(); fetched.Goal == stem(offer) && refusedIn(fetched) {
		onSite = false
	}
	return s.needs(offer) && !onSite
}

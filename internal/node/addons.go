package node

import (
	"context"
	"time"

	"kairos-kubeadm/internal/addons"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/retry"
)

var addonsActions = actionTable{
	plan.ApplyAddons:  (*step).applyAddons,
	plan.RecordAddons: (*step).recordAddons,
}

const (
	firstAddonPause   = 2 * time.Second
	longestAddonPause = 5 * time.Minute
	// addonPatience is how long an add-on may wait for the cluster before that counts as failing.
	addonPatience = 5 * time.Minute
)

// addonAttempts are those since the add-ons or the cloud-config last changed.
type addonAttempts struct {
	configRead  time.Time
	count       int
	first, last time.Time
}

func (s *step) ownAddons() addons.Node {
	member := s.State.Member
	own := addons.Node{Prune: s.config.Addons.Prune, Seen: member.Addons, Version: s.Version, Upgrading: member.Version.Compare(s.Version) != 0}
	own.Addons, own.Unreadable = addons.Collect(s.machine.Disk, s.config.Addons, addons.ImageDirectory)
	return own
}

func (s *step) observeAddons(ctx context.Context) {
	own := s.ownAddons()
	if len(own.Addons) > 0 {
		err := s.withOwnAPI(func(client *kube.Client) (err error) {
			s.Addons, _, err = own.Observe(ctx, client)
			return err
		})
		s.Addons.Error = errorText(err)
	}
	s.Addons.Failed = append(s.Addons.Failed, own.Unreadable...)

	attempts := &s.workloads.addons
	if read := s.ConfigRead(); !read.Equal(attempts.configRead) || s.Addons.Error == "" && !s.Addons.Unfinished {
		*attempts = addonAttempts{configRead: read}
	}
	if attempts.count > 0 {
		s.Addons.Paused = time.Since(attempts.last) < retry.Backoff(attempts.count, firstAddonPause, longestAddonPause)
		s.Addons.Overdue = time.Since(attempts.first) > addonPatience
	}
}

func (s *step) applyAddons(ctx context.Context) error {
	if err := s.inTurn(ctx, s.ownAddons().Apply); err != nil {
		return err
	}
	attempts := &s.workloads.addons
	if attempts.count == 0 || len(s.Addons.Changed) > 0 {
		attempts.count, attempts.first = 0, time.Now()
	}
	attempts.count, attempts.last = attempts.count+1, time.Now()
	return s.recordAddons(ctx)
}

func (s *step) recordAddons(ctx context.Context) error {
	own := s.ownAddons()
	return s.withOwnAPI(func(client *kube.Client) error {
		facts, seen, err := own.Observe(ctx, client)
		if err != nil || !facts.Unrecorded {
			return err
		}
		return s.remember(func(stored *state.State) { stored.Member.Addons = seen })
	})
}

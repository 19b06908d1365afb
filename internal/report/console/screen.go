// Package console shows a node's state above its login prompt, in words to read out over the phone.
// It only gives agetty a file to print, so it never holds a terminal, and never writes into anybody's session.
package console

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
)

const (
	// A new text is shown once two looks in a row have found it, since each one drops a user name that is half typed.
	interval = 3 * time.Second
	// mostLooks ends that wait on a node whose state keeps changing.
	mostLooks = 5
	patience  = 5 * time.Second
)

// Screen is a machine's. The zero value is ready, and only Run takes any time.
type Screen struct {
	mu     sync.Mutex
	config domain.ClusterContext
	status api.Status
}

// Configure takes the config that the node acts on, which has no role if there has never been a usable one.
func (s *Screen) Configure(config domain.ClusterContext) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config = config
}

// Offer takes the newest status.
func (s *Screen) Offer(status api.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

// Addresses lists those at which the machine can be reached.
type Addresses func(domain.ClusterContext) []netip.Addr

// wanted is "" for no screen.
func (s *Screen) wanted(addresses Addresses) string {
	s.mu.Lock()
	config, status := s.config, s.status
	s.mu.Unlock()
	// A file that cannot be read cannot ask for the screen, and a new machine has no other way to say so.
	stranded := config.Role == "" && status.Reason == api.ConfigInvalid && status.KubernetesVersion.IsZero()
	if status.Kind == "" || !config.Console && !stranded && status.Spare == nil {
		return ""
	}
	return text(status, addresses(config))
}

// Run keeps the screen up to date until ctx ends. Then it takes it away, since it would go on saying that all is well.
func (s *Screen) Run(ctx context.Context, m machine.Machine, log logrus.FieldLogger, addresses Addresses) {
	var former string
	var looks int
	var failing bool
	show := func(text string) {
		err := draw(context.WithoutCancel(ctx), m, text)
		if err != nil && !failing {
			log.WithError(err).Warn("The screen may not show the node's state.")
		}
		failing, looks = err != nil, 0
	}
	defer show("")
	for {
		if !delay.For(ctx, interval) {
			return
		}
		text := s.wanted(addresses)
		if looks++; text == former || looks >= mostLooks {
			show(text)
		}
		former = text
	}
}

// draw has agetty print a text, or none. It writes nothing if that is so already.
func draw(ctx context.Context, m machine.Machine, text string) error {
	// Up to util-linux 2.40, agetty reads /etc/issue.d only if /etc/issue exists, and /run/issue.d only if it does not.
	// Later ones read both, so the text is in one. Kairos keeps both in memory.
	used, unused := paths.RunScreen, paths.EtcScreen
	if _, err := m.Disk.Stat(paths.Issue); err == nil {
		used, unused = unused, used
	}
	if string(m.Disk.Content(used)) == text && m.Disk.Content(unused) == nil {
		return nil
	}
	err := m.Disk.Remove(unused)
	if err == nil && text == "" {
		err = m.Disk.Remove(used)
	} else if err == nil {
		err = m.Disk.Write(used, []byte(text), 0o644)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = m.Run(ctx, "agetty", "--reload")
	return err
}

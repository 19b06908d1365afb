package console

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/utils/command"
)

var switchedOn = domain.ClusterContext{Role: domain.RoleWorker, Console: true}

// rig is a running screen on a machine whose only program is agetty.
type rig struct {
	Screen
	t       *testing.T
	disk    machine.Disk
	log     *test.Hook
	address atomic.Value
	reloads atomic.Int32
	stop    func()
}

func (r *rig) agetty(c command.Command) error {
	if line := fmt.Sprint(c.Name, c.Args); line != "agetty[--reload]" {
		return fmt.Errorf("%s is not installed", line)
	}
	r.reloads.Add(1)
	return nil
}

type programs struct {
	machine.Programs
	run func(command.Command) error
}

func (p programs) Run(_ context.Context, c command.Command) (string, error) { return "", p.run(c) }

func withRig(t *testing.T, script func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		ctx, stop := context.WithCancel(t.Context())
		r := &rig{t: t, disk: linux.Under(t.TempDir()), log: hook, stop: stop}
		r.address.Store(oneAddress)
		go r.Run(ctx, machine.Machine{Disk: r.disk, Programs: programs{run: r.agetty}}, log, func(domain.ClusterContext) []netip.Addr { return r.address.Load().([]netip.Addr) })
		script(r)
		stop()
		synctest.Wait()
	})
}

func (r *rig) put(path string) {
	if err := r.disk.Write(path, []byte("Debian\n"), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

// expect lets a minute pass on the test's clock. The text must then be at path alone, with so many reloads since the last call.
func (r *rig) expect(path, words string, reloads int32) {
	r.t.Helper()
	time.Sleep(time.Minute + time.Millisecond)
	for _, place := range []string{paths.EtcScreen, paths.RunScreen} {
		if got := r.disk.Content(place); place == path && !strings.Contains(string(got), words) || place != path && got != nil {
			r.t.Fatalf("%s has %q", place, got)
		}
	}
	if got := r.reloads.Swap(0); got != reloads {
		r.t.Fatalf("got %d reloads, want %d", got, reloads)
	}
}

func TestTheScreenFollowsChangesAndNothingElse(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Configure(switchedOn)
		r.expect("", "", 0)
		r.Offer(statusOf(api.Wait("TokenRejected", "One.")))
		r.expect(paths.RunScreen, "TokenRejected", 1)
		r.Offer(statusOf(api.Wait("TokenRejected", "Two.")))
		r.expect(paths.RunScreen, "TokenRejected", 0)
		r.address.Store([]netip.Addr{netip.MustParseAddr("192.0.2.99")})
		r.expect(paths.RunScreen, "192.0.2.99", 1)
		r.put(paths.Issue)
		r.expect(paths.EtcScreen, "192.0.2.99", 1)
		r.stop()
		r.expect("", "", 1)
	})
}

func TestWhoGetsAScreen(t *testing.T) {
	broken := statusOf(api.Blocked(api.ConfigInvalid, ""))
	member := broken
	member.KubernetesVersion = domain.Version{Major: 1, Minor: 34}
	withRig(t, func(r *rig) {
		r.Offer(member)
		r.expect("", "", 0)
		r.Offer(broken)
		r.expect(paths.RunScreen, "ConfigInvalid", 1)
		r.Configure(domain.ClusterContext{Role: domain.RoleWorker})
		r.expect("", "", 1)
		r.Offer(member)
		r.Configure(switchedOn)
		r.expect(paths.RunScreen, "ConfigInvalid", 1)
	})
}

func TestQuickChangesLeaveTimeToLogIn(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Configure(switchedOn)
		r.Offer(statusOf())
		r.expect(paths.RunScreen, "Converged", 1)
		r.Offer(statusOf(api.Act("TakeBackup", "")))
		time.Sleep(interval)
		r.Offer(statusOf())
		r.expect(paths.RunScreen, "Converged", 0)

		for i := range 60 {
			r.Offer(statusOf(api.Act(api.Reason(fmt.Sprint("Step", i)), "")))
			time.Sleep(time.Second)
		}
		if got := r.reloads.Load(); got != 4 {
			t.Errorf("a minute of changes made %d reloads", got)
		}
	})
}

func TestAFailureIsLoggedOnceAndMended(t *testing.T) {
	withRig(t, func(r *rig) {
		r.put("/run/issue.d")
		r.Configure(switchedOn)
		r.Offer(statusOf())
		r.expect("", "", 0)
		if err := r.disk.Remove("/run/issue.d"); err != nil {
			t.Fatal(err)
		}
		r.expect(paths.RunScreen, "Converged", 1)
		if got := len(r.log.AllEntries()); got != 1 {
			t.Errorf("it was logged %d times", got)
		}
	})
}

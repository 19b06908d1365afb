package sim

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/tests/sim/disk"
)

var thorough = flag.Bool("thorough", false, "try each interruption at each crash point of each scenario")

// interruption is what happens to a host at a crash point.
type interruption struct {
	name   string
	strike func(*host)
}

var (
	kill    = interruption{"a kill", (*host).crash}
	tornCut = interruption{"a power cut that tears files", func(h *host) { h.cutPower(5*time.Second, always(disk.Torn)) }}
	longCut = interruption{"a power cut that outlasts the Lease", func(h *host) { h.cutPower(70*time.Second, always(disk.Lost)) }}
	// killThenCut lets the next service rely on what the killed one had not synced.
	killThenCut = interruption{"a kill, and then a power cut that tears files", func(h *host) {
		h.crash()
		h.world.later(25*time.Second, func() { tornCut.strike(h) })
	}}
	// tempted gives an unfinished init or join a reason to start over, and hides from it whether it may.
	tempted = interruption{"a kill, an edit and a failing disk", func(h *host) {
		h.crash()
		h.apply(h.file.with("backup: {keep: 3}"))
		h.failProbes(diskProbes, time.Minute)
	}}
	// outnumbered leaves whatever the service does next with no etcd member to spare.
	outnumbered = interruption{"a kill while another control plane loses power", func(h *host) {
		h.crash()
		h.world.hosts[(h.index+1)%3].cutPower(20*time.Second, always(disk.Kept))
	}}
	cutOff = interruption{"a partition that outlasts the Lease", func(h *host) { h.partition(1, 70*time.Second) }}
)

// crashTest is a scenario on a cluster of one size, and what to interrupt it with.
type crashTest struct {
	scenario
	size
	interruptions []interruption
}

func (c crashTest) String() string {
	return fmt.Sprintf("%s-%d+%d", c.name, c.controlPlanes, c.workers)
}

// What concerns one host alone is tried on small clusters, which cost far less.
var alone = []interruption{tornCut, longCut, kill, killThenCut}

var crashTests = []crashTest{
	{form, size{1, 1}, []interruption{tornCut, longCut, tempted, kill, killThenCut}},
	{form, size{2, 0}, []interruption{tornCut, longCut, tempted, kill, killThenCut}},
	{formFloating, size{1, 0}, alone},
	{formEncrypted, size{2, 0}, alone},
	{resumeInit, size{1, 0}, alone},
	{startOver, size{1, 0}, alone},
	{resumeJoin, size{3, 0}, alone},
	{rejoinInit, size{3, 0}, []interruption{outnumbered, longCut, cutOff}},
	{rejoinEndpoint, size{3, 0}, alone},
	{leave, size{3, 0}, []interruption{outnumbered, longCut, kill}},
	{leaveWorker, size{1, 1}, alone},
	{finishReset, size{2, 0}, alone},
	{removeNode, size{3, 0}, alone},
	{upgrade, size{1, 1}, alone},
	{upgrade, size{3, 0}, []interruption{outnumbered, longCut, cutOff}},
	{rejoinAhead, size{3, 0}, alone},
	{repairUpgrade, size{1, 0}, alone},
	{abandonUpgrade, size{1, 0}, alone},
	{brokenKubelet, size{1, 0}, alone},
	{stoppedKubelet, size{1, 0}, alone},
	{goodChange, size{1, 1}, alone},
	{goodChange, size{3, 0}, []interruption{outnumbered, longCut, cutOff}},
	{badChange, size{1, 0}, alone},
	{badChange, size{3, 0}, []interruption{outnumbered}},
	{interruptedChange, size{1, 0}, alone},
	{renewal, size{1, 0}, alone},
	{renewal, size{3, 0}, []interruption{outnumbered, longCut, cutOff}},
	{expiry, size{1, 1}, alone},
	{restoreBlank, size{1, 0}, alone},
	{restoreSurvivor, size{3, 0}, alone},
	{lostData, size{1, 0}, alone},
	{fullEtcd, size{3, 0}, alone},
	{swollenEtcd, size{3, 0}, []interruption{outnumbered, kill}},
	{heavyEtcd, size{1, 0}, alone},
	{damagedMember, size{3, 0}, []interruption{outnumbered, tornCut, longCut, kill, cutOff}},
	{alarmedMember, size{3, 0}, alone},
	{lostLog, size{1, 0}, alone},
	{lostDatabase, size{1, 0}, alone},
	{recovery, size{3, 0}, alone},
	{retirement, size{3, 0}, alone},
	{damagedNode, size{1, 0}, alone},
	{fullDisk, size{1, 0}, alone},
	{renumbered, size{1, 1}, alone},
	{shuffled, size{3, 0}, alone},
	{newEndpoint, size{2, 1}, alone},
	{bareNetwork, size{1, 1}, alone},
	{agedCA, size{1, 1}, alone},
	{servingRequest, size{1, 1}, alone},
	{expiredCA, size{1, 1}, alone},
	{futureCA, size{1, 1}, alone},
	{formByQuorum, size{3, 0}, alone},
	{emptyManifests, size{1, 0}, alone},
	{adoption, size{1, 1}, alone},
	{site, size{1, 0}, alone},
	{vip, size{2, 0}, alone},
	{encryptLater, size{2, 0}, alone},
	{newSecrets, size{2, 0}, alone},
	{workloads, size{2, 0}, alone},
	{charts, size{2, 0}, alone},
	{abandonedChart, size{3, 0}, alone},
	{hub, size{1, 0}, alone},
	{hubToken, size{2, 0}, alone},
	{lockedOut, size{1, 0}, alone},
	{rotation, size{1, 1}, alone},
	{rotation, size{3, 0}, []interruption{outnumbered, longCut}},
	{offSite, size{1, 0}, alone},
}

// crashPoint is the nth that a run passes.
type crashPoint struct {
	nth        int
	host, name string
}

// action is the one that the point is in.
func (p crashPoint) action() string {
	action, _, _ := strings.Cut(strings.Fields(p.name)[1], ":")
	return action
}

// particulars do not make a point one of another kind. Nothing runs from a spare, so one of them stands for all.
var particulars = regexp.MustCompile(`[0-9a-f]{32}|[0-9]+|` + paths.Spares + `/\S+`)

// TestCrashPoints plays each scenario once to list its crash points, and then again for each of them.
// Unless it is thorough, a point that several hosts or scenarios pass is interrupted in the first, and in one way.
func TestCrashPoints(t *testing.T) {
	t.Parallel()
	tried, actions := map[string]bool{}, map[string]bool{}
	runs := 0
	for _, c := range slices.Concat(crashTests, turnTests, updateTests, enrolTests) {
		t.Run(c.String(), func(t *testing.T) {
			var points []crashPoint
			for _, point := range listPoints(t, c) {
				kind := particulars.ReplaceAllString(point.name, "")
				if *thorough {
					kind += c.String()
				} else if c.interruptions[0].name == outnumbered.name && !onDiskAlone(point) {
					// The same effect may cost a larger cluster its quorum.
					kind += outnumbered.name
				}
				if actions[point.action()] = true; !tried[kind] {
					tried[kind], points = true, append(points, point)
				}
			}
			runs += len(points)
			t.Parallel()
			for i, point := range points {
				for j, how := range c.interruptions {
					if *thorough || i%len(c.interruptions) == j {
						interrupt(t, c, point, how)
					}
				}
			}
		})
	}
	t.Logf("%d crash points in %d actions", runs, len(actions))
	if strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		return
	}
	for _, action := range productActions() {
		if !actions[action] {
			t.Errorf("no scenario reaches an effect of the action %s; add one", action)
		}
	}
}

// onDiskAlone reports whether a point's effect is on a file that no running program reads.
func onDiskAlone(point crashPoint) bool {
	return slices.ContainsFunc([]string{paths.Checkpoint, paths.SetAside, paths.PKI, paths.Run, paths.Spares, ".conf", "/restore/", backups}, func(place string) bool {
		return strings.Contains(point.name, place)
	})
}

func listPoints(t *testing.T, c crashTest) (points []crashPoint) {
	w := run(t, c.scenario, c.size, 1, func(w *world) time.Duration {
		w.atPoint = func(h *host, point string) { points = append(points, crashPoint{len(points), h.name, point}) }
		return 0
	})
	if mustHold(t, w, "a run without faults"); w.scripted != nil {
		t.Fatalf("the scenario's own fault has not come\n%s", w.story(true))
	}
	return points
}

func interrupt(t *testing.T, c crashTest, target crashPoint, how interruption) {
	var struck crashPoint
	w := run(t, c.scenario, c.size, 1, func(w *world) time.Duration {
		w.atPoint = func(h *host, point string) {
			if struck.nth < target.nth {
				struck.nth++
				return
			}
			struck.host, struck.name, w.atPoint = h.name, point, nil
			how.strike(h)
		}
		return 0
	})
	mustHold(t, w, fmt.Sprintf("%s on %s %s", how.name, target.host, target.name))
	if struck != target || w.beyondLimit {
		t.Fatalf("meant to interrupt %v, interrupted %v; second cluster: %t\n%s", target, struck, w.beyondLimit, w.story(true))
	}
}

// productActions are those that the concerns declare, so that a new one cannot be forgotten here.
func productActions() (actions []string) {
	for _, outline := range agent.Outlines() {
		for _, action := range outline.Actions {
			actions = append(actions, string(action))
		}
	}
	return domain.Distinct(actions)
}

package sim

import (
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/sim/disk"
)

// probe is a set of the ways in which the product looks at things.
type probe int

const (
	diskProbes probe = 1 << iota
	networkProbes
)

func (h *host) fault(what string) {
	h.world.faults++
	h.world.log(h.name, "FAULT: "+what)
}

// crash kills the service, which systemd starts again. The kubelet and the pods run on.
func (h *host) crash() {
	h.fault("the service is killed")
	if h.forwards = nil; h.on && h.unit(serviceUnit).process != nil {
		h.unitEnded(serviceUnit, errKilled)
	}
}

func (h *host) switchOff(fate func() disk.Fate) {
	h.killAll()
	h.on, h.units, h.forwards, h.kubelet, h.pods = false, map[string]*unit{}, nil, domain.Version{}, [4]container{}
	h.disk.LosePower(fate)
}

func (h *host) cutPower(outage time.Duration, fate func() disk.Fate) {
	h.fault("power cut")
	h.switchOff(fate)
	h.world.after(outage, h.boot)
}

func always(fate disk.Fate) func() disk.Fate { return func() disk.Fate { return fate } }

// reboot is an orderly one, into an image.
func (h *host) reboot(into image) {
	h.fault("reboot")
	h.switchOff(always(disk.Kept))
	h.image = into
	h.world.after(5*time.Second, h.boot)
}

// wipe empties the disk. The host boots again with the same file.
func (h *host) wipe(outage time.Duration) {
	h.fault("wiped")
	h.switchOff(always(disk.Kept))
	h.disk, h.images, h.wiped = disk.New(), map[string]bool{}, true
	h.world.after(outage, h.boot)
}

// expendable reports whether every cluster can do without this disk. Losing any other calls for a restore.
func (h *host) expendable() bool {
	return !slices.ContainsFunc(h.world.clusters, func(c *cluster) bool {
		return (c.served || c.restored) && !c.replaced && !c.majority(func(e member) bool { return e.host != h.index && h.world.holds(c, e) })
	})
}

func (h *host) partition(side int, length time.Duration) {
	h.fault("cut off")
	h.side = side
	h.world.after(length, func() {
		h.world.log(h.name, "is connected again")
		h.side = 0
	})
}

// freeze leaves the service's last word standing, as a disk that hangs does.
func (h *host) freeze(length time.Duration) {
	h.fault("the service hangs")
	h.frozenUntil = time.Now().Add(length)
}

func (h *host) failProbes(which probe, length time.Duration) {
	h.world.log(h.name, "FAULT: probes begin to fail")
	h.flaky, h.flakyUntil = which, time.Now().Add(length)
}

// fails is rare enough for the product to get somewhere, with some of its facts missing.
func (h *host) fails(which probe, what string) bool {
	return h.flaky&which != 0 && time.Now().Before(h.flakyUntil) && h.world.chance(h.index, what)%6 == 0
}

// failReads makes one file unreadable, for the product alone.
func (h *host) failReads(path string, length time.Duration) {
	h.world.log(h.name, "FAULT: "+path+" cannot be read")
	h.unreadable = path
	h.world.later(length, func() { h.unreadable = "" })
}

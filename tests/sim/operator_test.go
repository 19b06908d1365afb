package sim

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/stages"
	"kairos-kubeadm/tests/sim/disk"
)

// later is a step of the operator's. The world has not settled before it.
func (w *world) later(delay time.Duration, step func()) {
	w.pending++
	w.after(delay, func() { w.pending--; step() })
}

// when takes a step as soon as due holds.
func (w *world) when(due func() bool, step func()) {
	w.later(time.Second, func() {
		if due() {
			step()
		} else {
			w.when(due, step)
		}
	})
}

// eachSoon has the operator get round to every host, in no particular order.
func (w *world) eachSoon(step func(*host)) {
	for _, h := range w.hosts {
		w.later(w.upTo(operatorTime), func() { step(h) })
	}
}

// once strikes the first host that passes a crash point whose name, after the host's, has all of parts in it.
func (w *world) once(strike func(*host), parts ...string) {
	w.scripted = func(h *host, point string) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(h.name+" "+point, part) }) {
			w.scripted = nil
			strike(h)
		}
	}
}

// insist gives a command again and again, until done holds.
func (h *host) insist(command func(context.Context, *process) error, done func() bool) {
	if done() {
		return
	}
	var p *process
	if h.on && h.disk.Has(paths.Desired) {
		p = h.spawn("command", command, func(err error) { h.world.log(h.name, fmt.Sprint("the command ends: ", err)) })
	}
	h.world.later(4*time.Second, func() {
		h.world.when(func() bool { return p == nil || p.dead }, func() { h.insist(command, done) })
	})
}

// apply changes the file in /oem, and runs the command of that name unless a boot comes first.
func (h *host) apply(file cloudConfig) {
	h.world.log(h.name, "gets a changed file")
	h.file = file
	desired := file.desired(h.image.version, true)
	handed := must(stages.Files(desired))[0].Content
	h.insist(applyCommand(desired), func() bool { return !h.on || h.file != file || string(h.disk.Content(paths.Desired)) == handed })
}

// applyToControlPlanes adds sections to their files.
func applyToControlPlanes(sections ...string) func(*world) {
	return func(w *world) {
		w.eachSoon(func(h *host) {
			if h.controlPlane {
				h.apply(h.file.with(sections...))
			}
		})
	}
}

// shelve keeps the hosts switched off for a time.
func (w *world) shelve(length time.Duration) {
	for _, h := range w.hosts {
		h.switchOff(always(disk.Kept))
	}
	w.skip(length)
	w.eachSoon((*host).boot)
}

// skip lets time pass in which nothing happens. It is for the start of a run, before any process.
func (w *world) skip(length time.Duration) {
	w.over = true
	w.mu.Unlock()
	time.Sleep(length)
	w.mu.Lock()
	w.over, w.history = false, nil
	w.begin(w.seed)
	for _, c := range w.clusters {
		for i := range c.heard {
			c.heard[i] = time.Now()
		}
	}
}

const backups = paths.StateDir + "/backups"

// newestBackup is the path of a host's, or "".
func (h *host) newestBackup() (path string) {
	if dir := h.disk.Find(backups); dir != nil {
		for _, entry := range dir.Entries() {
			if strings.HasSuffix(entry.Name(), ".tar.gz") {
				path = backups + "/" + entry.Name()
			}
		}
	}
	return path
}

// stores reports whether the host's state has text in it.
func (h *host) stores(text string) bool {
	return bytes.Contains(h.disk.Content(paths.State), []byte(text))
}

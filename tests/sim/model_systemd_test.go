package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
)

const (
	serviceUnit    = "kairos-kubeadm"
	containerdUnit = "containerd"
	kubeletUnit    = "kubelet"
	vipUnit        = "kairos-kubeadm-vip"

	restartPause     = 2 * time.Second
	containerdSocket = "/run/containerd/containerd.sock"
)

type unit struct {
	wanted        bool
	pid, restarts int
	// process is nil while none of the product's runs in it.
	process *process
	// due is when it is started again, if it waits for that.
	due time.Time
}

func (h *host) unit(name string) *unit {
	if h.units[name] == nil {
		h.units[name] = &unit{}
	}
	return h.units[name]
}

// conditions are the files without which systemd skips a unit.
var conditions = map[string]string{kubeletUnit: paths.KubeletConfig, serviceUnit: paths.Desired}

func (h *host) startUnit(name string) {
	u := h.unit(name)
	if needed := conditions[name]; !h.on || u.wanted || !h.disk.Has(paths.Units+"/"+name+".service") || needed != "" && !h.disk.Has(needed) {
		return
	}
	u.wanted = true
	h.runUnit(name)
}

func (h *host) runUnit(name string) {
	u := h.unit(name)
	if u.due = (time.Time{}); name == vipUnit {
		u.pid = h.world.next()
		return
	}
	u.process = h.spawn(name, func(ctx context.Context, p *process) error {
		if name == serviceUnit {
			return serve(ctx, p)
		}
		return launch(ctx, p, name)
	}, func(err error) { h.unitEnded(name, err) })
	u.pid = u.process.pid
}

func (h *host) unitEnded(name string, cause error) {
	u := h.unit(name)
	if h.endUnit(name); !u.wanted {
		return
	}
	if u.restarts < 2 {
		h.world.log(h.name, fmt.Sprintf("%s exits: %v", name, cause))
	}
	due := time.Now().Add(restartPause)
	u.restarts, u.due = u.restarts+1, due
	h.world.after(restartPause, func() {
		if h.on && h.units[name] == u && u.due.Equal(due) {
			h.runUnit(name)
		}
	})
}

func (h *host) endUnit(name string) {
	u := h.unit(name)
	if u.process != nil {
		u.process.kill()
	}
	u.process, u.pid, u.due = nil, 0, time.Time{}
	switch name {
	case kubeletUnit:
		h.kubelet = domain.Version{}
	case containerdUnit:
		h.disk.Remove(containerdSocket)
	}
}

func (h *host) stopUnit(name string) {
	h.unit(name).wanted = false
	h.endUnit(name)
}

func (h *host) restartUnit(name string) {
	h.stopUnit(name)
	h.startUnit(name)
}

func (p *process) systemctl(ctx context.Context, args []string) (out string, err error) {
	const latency = 30 * time.Millisecond
	verb, name := args[0], strings.TrimSuffix(args[len(args)-1], ".service")
	if verb == "reboot" {
		return "", p.change(ctx, verb, latency, func() error { p.shutDown(); return nil })
	}
	var idle bool
	err = p.ask(ctx, "systemctl "+name, latency, func() error {
		u := p.host.unit(name)
		out = fmt.Sprintf("ActiveState=%s\nJob=\nMainPID=%d\nNRestarts=%d\n", map[bool]string{true: "active", false: "inactive"}[u.wanted], u.pid, u.restarts)
		idle = verb == "start" && u.wanted || verb == "stop" && !u.wanted
		return nil
	})
	if do := map[string]func(string){"start": p.startUnit, "stop": p.stopUnit, "restart": p.restartUnit}[verb]; err == nil && do != nil && !idle {
		err = p.change(ctx, verb+" "+name, latency, func() error { do(name); return nil })
	}
	if err == nil && name == containerdUnit && (verb == "start" || verb == "restart") {
		err = p.await(ctx, "containerd", time.Minute, func() bool { return p.disk.Has(containerdSocket) })
	}
	return out, err
}

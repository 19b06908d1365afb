// Package containerd runs the container runtime with the settings that Kubernetes and the cloud-config need.
package containerd

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// Actions.
const (
	StartRuntime api.Reason = "StartRuntime"
	ClearRuntime api.Reason = "ClearRuntime"
)

// Waits.
const (
	RuntimeNotReady api.Reason = "RuntimeNotReady"
)

// Blocks.
const (
	RegistriesIgnored api.Reason = "RegistriesIgnored"
	RuntimeFailing    api.Reason = "RuntimeFailing"
)

const (
	containerdUnit = "containerd.service"
	spectroDropIn  = paths.Units + "/" + concern.SpectroUnit + ".d/zz-kairos-kubeadm.conf"
	// trustDir has ca_certs for containerd, which may start before the system's trust is updated.
	trustDir = paths.Run + "/trust"
)

type facts struct {
	*concern.Node `json:"-"`
	Unit          concern.Unit
	// Ignored is a part of the config that it runs without, and why.
	Ignored string
	// Damaged is the path of a database that fails its check.
	Damaged string `json:",omitempty"`
	store   containerd.Store
}

// Concern is the room's.
func Concern() concern.Rule {
	sound := map[string]string{}
	return concern.Of[*facts]{
		Name: "containerd", Needs: concern.Confirmed, Gives: concern.RuntimeUp,
		Observe: func(ctx context.Context, n *concern.Node) *facts {
			found := observe(ctx, n)
			found.examine(ctx, sound)
			return found
		},
		Decide: (*facts).decide, Judge: (*facts).judge,
		Actions: engine.Actions[*facts]{StartRuntime: (*facts).start, ClearRuntime: (*facts).clear},
	}
}

func observe(ctx context.Context, n *concern.Node) *facts {
	found := &facts{Node: n}
	launched := found
	if !n.Spectro() {
		launched = &facts{Node: n.AsLaunched()}
	}
	found.Unit = launched.unit(ctx)
	if found.Ignored, found.store = launched.Ignored, launched.store; found.Unit.Error != "" || found.Unit.Wanted == machine.No {
		return found
	}
	images, err := n.Runtime().Images(ctx)
	if found.Unit.Error = concern.ErrorText(n.WithLastError(ctx, found.unitName(), err)); err == nil {
		n.Images = images
	}
	return found
}

func (n *facts) decide(p *engine.Plan) {
	if n.Ignored != "" {
		p.Add(api.Blocked(RegistriesIgnored, "%s. Move those settings into the section, or remove the section.", n.Ignored))
	}
	switch unit := n.Unit; {
	case n.Damaged != "":
		p.Stop(n.UnlessFutile(api.Act(ClearRuntime, "Setting aside containerd's damaged database %s; containers start anew, and volumes stay.", n.Damaged), "/var/lib/containerd"))
	case unit.Wanted == machine.No:
		p.Stop(api.Act(StartRuntime, "Starting containerd."))
	case unit.Outdated:
		p.Stop(api.Act(StartRuntime, "Restarting containerd with its new settings; containers keep running."))
	case unit.Error != "":
		p.Hold()
	}
}

func (n *facts) judge() []engine.Verdict {
	verdict := engine.Good(api.Runtime, "containerd answers.")
	switch unit := n.Unit; {
	case unit.Wanted == machine.No || unit.Outdated:
		return nil
	case unit.Error != "":
		verdict = engine.Found(api.Runtime, api.Failing, RuntimeFailing, "containerd does not answer: %s.", unit.Error).
			Mend("If this lasts, see `journalctl -t containerd`.").Waiting(RuntimeNotReady, n.Patience())
	}
	return []engine.Verdict{verdict}
}

func (n *facts) unitName() string {
	if n.Spectro() {
		return concern.SpectroUnit
	}
	return containerdUnit
}

func (n *facts) program(ctx context.Context) (concern.Program, error) {
	path, err := n.Programs.Find("containerd")
	if err != nil {
		return concern.Program{}, errors.New("the image has no containerd")
	}
	sandbox := n.State.SandboxImage
	if sandbox == "" {
		// Without kubeadm, containerd's own default is better than no runtime.
		sandbox, _ = n.SandboxImage(ctx, n.Config.Kubeadm.Cluster)
	}
	// A kubelet that is configured decides, so the two cannot disagree.
	driver := cmp.Or(n.Config.Kubeadm.Kubelet.Text("cgroupDriver"), "systemd")
	if running, found := kubelet.ReadConfig(n.Disk, paths.KubeletConfig); found {
		driver = cmp.Or(running.CgroupDriver, "cgroupfs")
	}
	config, err := containerd.Config(n.Disk, containerd.UserConfig, containerd.Needs{
		SandboxImage: sandbox, SystemdCgroup: driver == "systemd", Root: n.OldFiles().ContainerdRoot(), Registries: n.Config.Registries,
	})
	if errors.Is(err, containerd.ErrOldRegistries) {
		n.Ignored, err = err.Error(), nil
	}
	p := concern.Program{Name: "containerd", Path: path, Env: n.Environ(), Config: config, Trust: n.Config.CACerts, Args: []string{"--config", paths.Containerd}}
	if len(p.Trust) > 0 && n.Config.Env["SSL_CERT_DIR"] == "" {
		p.Env = append(p.Env, "SSL_CERT_DIR=/etc/ssl/certs:/etc/pki/tls/certs:"+trustDir)
	}
	return p, err
}

func (n *facts) unit(ctx context.Context) concern.Unit {
	if !n.Spectro() {
		p, err := n.program(ctx)
		if err == nil {
			n.store = containerd.StoreOf(n.Machine, p.Config)
		}
		return n.ObserveUnit(ctx, containerdUnit, p, err)
	}
	unit, err := n.Units().Show(ctx, concern.SpectroUnit)
	if err != nil {
		return concern.Unit{Error: err.Error()}
	}
	written := n.Disk.Content(spectroDropIn)
	return concern.Unit{Wanted: machine.Known(unit.Wanted), Outdated: string(written) != systemd.EnvironmentDropIn(n.Environ())}
}

// start brings the runtime in line with the state as it is now, and waits until it answers.
func (n *facts) start(ctx context.Context) error {
	unit := n.unit(ctx)
	if n.Spectro() && unit.Outdated {
		err := n.Disk.Write(spectroDropIn, []byte(systemd.EnvironmentDropIn(n.Environ())), 0o600)
		if err = errors.Join(err, n.Units().Reload(ctx)); err != nil {
			return err
		}
	}
	if err := n.EnsureUnit(ctx, n.unitName(), unit); err != nil {
		return err
	}
	return retry.Until(ctx, time.Minute, 100*time.Millisecond, func(ctx context.Context) error {
		_, err := n.Runtime().Images(ctx)
		return err
	})
}

// Start is the action, for other rooms.
func Start(ctx context.Context, n *concern.Node) error { return (&facts{Node: n}).start(ctx) }

// Stop ends the runtime, and takes the user's env away from it.
func Stop(ctx context.Context, n *concern.Node) error {
	return errors.Join(n.Units().Stop(ctx, (&facts{Node: n}).unitName()), n.Disk.Remove(spectroDropIn))
}

// Launch replaces this process with containerd. It returns only on failure.
func Launch(ctx context.Context, n *concern.Node) error {
	p, err := (&facts{Node: n}).program(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(n.Disk.Write(paths.Containerd, p.Config, 0o600), n.Disk.Write(trustDir+"/ca_certs.pem", []byte(strings.Join(p.Trust, "")), 0o600)); err != nil {
		return err
	}
	return n.Become(p)
}

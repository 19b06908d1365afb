package node

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/utils/retry"
)

const (
	containerdUnit = "containerd.service"
	// trustDir has ca_certs for containerd, which may start before the system's trust is updated.
	trustDir         = paths.Run + "/trust"
	containerdSocket = "/run/containerd/containerd.sock"

	// An image with spectro-containerd configures it itself. It gets only the user's env from us.
	spectroUnit   = "spectro-containerd.service"
	spectroSocket = "/run/spectro/containerd/containerd.sock"
	spectroDropIn = paths.Units + "/" + spectroUnit + ".d/zz-kairos-kubeadm.conf"
)

func (s *step) spectro() bool {
	return s.config.SpectroContainerd &&
		s.machine.Disk.AnyExists("/etc/systemd/system/"+spectroUnit, paths.Units+"/"+spectroUnit, "/usr/lib/systemd/system/"+spectroUnit) == machine.Yes
}

func (s *step) runtimeUnit() string {
	if s.spectro() {
		return spectroUnit
	}
	return containerdUnit
}

func (s *step) runtime() containerd.Runtime {
	socket := containerdSocket
	if s.spectro() {
		socket = spectroSocket
	}
	named := strings.TrimPrefix(s.config.NodeDocument().Text("nodeRegistration", "criSocket"), "unix://")
	return containerd.Runtime{Machine: s.machine, Socket: cmp.Or(named, socket)}
}

func (s *step) containerdProgram(ctx context.Context) (program, error) {
	path, err := s.machine.Programs.Find("containerd")
	if err != nil {
		return program{}, errors.New("the image has no containerd")
	}
	sandbox := s.State.SandboxImage
	if sandbox == "" {
		// Without kubeadm, containerd's own default is better than no runtime.
		sandbox, _ = s.sandboxImage(ctx, s.config.Kubeadm.Cluster)
	}
	// A kubelet that is configured decides, so the two cannot disagree.
	driver := cmp.Or(s.config.Kubeadm.Kubelet.Text("cgroupDriver"), "systemd")
	if running, found := kubelet.ReadConfig(s.machine.Disk, paths.KubeletConfig); found {
		driver = cmp.Or(running.CgroupDriver, "cgroupfs")
	}
	config, err := containerd.Config(s.machine.Disk, containerd.UserConfig, containerd.Needs{
		SandboxImage: sandbox, SystemdCgroup: driver == "systemd", Root: s.oldFiles(s.config).ContainerdRoot(), Registries: s.config.Registries,
	})
	if errors.Is(err, containerd.ErrOldRegistries) {
		s.Runtime.Ignored, err = err.Error(), nil
	}
	p := program{Name: "containerd", Path: path, Env: s.environ(), Config: config, Trust: s.config.CACerts, args: []string{"--config", paths.Containerd}}
	if len(p.Trust) > 0 && s.config.Env["SSL_CERT_DIR"] == "" {
		p.Env = append(p.Env, "SSL_CERT_DIR=/etc/ssl/certs:/etc/pki/tls/certs:"+trustDir)
	}
	return p, err
}

// sandboxImage is the image's pause image in the repository that a ClusterConfiguration names.
func (s *step) sandboxImage(ctx context.Context, cluster domain.Document) (string, error) {
	repository := cluster.Text("imageRepository")
	if image := s.sandboxImages[repository]; image != "" {
		return image, nil
	}
	image, err := kubeadm.SandboxImage(ctx, s.machine, s.Version, repository)
	s.sandboxImages[repository] = image
	return image, err
}

func (s *step) observeRuntimeUnit(ctx context.Context) plan.Unit {
	if !s.spectro() {
		p, err := s.containerdProgram(ctx)
		unit := s.observeUnit(ctx, containerdUnit, p, err)
		unit.Ignored = s.Runtime.Ignored
		return unit
	}
	unit, err := s.units().Show(ctx, spectroUnit)
	if err != nil {
		return plan.Unit{Error: err.Error()}
	}
	written := s.machine.Disk.Content(spectroDropIn)
	return plan.Unit{Wanted: machine.Known(unit.Wanted), Outdated: string(written) != systemd.EnvironmentDropIn(s.environ())}
}

func (s *step) observeRuntime(ctx context.Context) {
	if s.Runtime = s.observeRuntimeUnit(ctx); s.Runtime.Error != "" || s.Runtime.Wanted == machine.No {
		return
	}
	images, err := s.runtime().Images(ctx)
	if s.Runtime.Error = errorText(s.withLastError(ctx, s.runtimeUnit(), err)); err == nil {
		s.observeArchives(images)
	}
}

// startRuntime brings the runtime in line with the state as it is now, and waits until it answers.
func (s *step) startRuntime(ctx context.Context) error {
	unit := s.observeRuntimeUnit(ctx)
	if s.spectro() && unit.Outdated {
		err := s.machine.Disk.Write(spectroDropIn, []byte(systemd.EnvironmentDropIn(s.environ())), 0o600)
		if err = errors.Join(err, s.units().Reload(ctx)); err != nil {
			return err
		}
	}
	if err := s.ensureUnit(ctx, s.runtimeUnit(), unit); err != nil {
		return err
	}
	return retry.Until(ctx, time.Minute, 100*time.Millisecond, func(ctx context.Context) error {
		_, err := s.runtime().Images(ctx)
		return err
	})
}

package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/utils/command"
	"kairos-kubeadm/utils/retry"
)

// steady is how long a restarted component must stay healthy to count as working.
const steady = 5 * time.Second

// runningVersion is the version that the node has been taken to. Before the node is adopted, it is read from what is on disk.
func (s *step) runningVersion() domain.Version {
	if intent := s.State.Intent; intent != nil {
		return cmp.Or(intent.Version, s.Version)
	}
	if !s.Joined() {
		return s.Version
	}
	if s.State.Member != nil {
		return s.State.Member.Version
	}
	for _, version := range append(s.kept().Versions(), s.Disk.OldestManifest, s.oldFiles(s.config).Version()) {
		if !version.IsZero() {
			return version
		}
	}
	return s.Version
}

// chooseKubelet finds the kubelet of the running version, or else the image's, so that the node can serve.
func (s *step) chooseKubelet(ctx context.Context) (path string, version domain.Version, err error) {
	if wanted := s.runningVersion(); wanted.Compare(s.Version) != 0 {
		if s.kept().Has(wanted) {
			return s.kept().Path(wanted), wanted, nil
		}
		for _, candidate := range s.oldFiles(s.config).Kubelets() {
			out, err := s.machine.Programs.Run(ctx, command.Command{Name: candidate, Args: []string{"--version"}})
			if err == nil && strings.HasSuffix(strings.TrimSpace(out), " "+wanted.String()) {
				return candidate, wanted, nil
			}
		}
	}
	path, err = s.imageKubelet()
	return path, s.Version, err
}

func (s *Node) imageKubelet() (string, error) {
	path, err := s.machine.Programs.Find("kubelet")
	if err != nil {
		return "", errors.New("the image has no kubelet")
	}
	return path, nil
}

func (s *step) kubeletProgram(ctx context.Context) (program, error) {
	path, version, err := s.chooseKubelet(ctx)
	s.Member.KubeletAhead = s.runningVersion().Minor < version.Minor
	flags := []kubelet.Flag{
		{Name: "bootstrap-kubeconfig", Value: paths.BootstrapKubeconfig},
		{Name: "kubeconfig", Value: paths.KubeletKubeconfig},
		{Name: "config", Value: paths.KubeletConfig},
	}
	if s.Joined() && s.Disk.NodeName != "" && !strings.EqualFold(s.Hostname, s.Disk.NodeName) {
		// The kubelet's certificate is for one name, whatever DHCP now calls the machine.
		flags = append(flags, kubelet.Flag{Name: "hostname-override", Value: s.Disk.NodeName})
	}
	flags = slices.Concat(flags, kubelet.ReadFlags(s.machine.Disk, paths.KubeletFlags), kubelet.ParseFlags(s.machine.Programs.Getenv("KUBELET_EXTRA_ARGS")))
	p := program{Name: "kubelet", Path: path, Env: s.environ(), NodeIP: s.nodeIP()}
	if p.NodeIP != "" {
		flags = append(flags, kubelet.Flag{Name: "node-ip", Value: p.NodeIP})
	}
	for _, flag := range knownFlags(flags, version) {
		p.args = append(p.args, flag.String())
	}
	return p, err
}

func (s *Node) checkKubelet(ctx context.Context) error {
	config, found := kubelet.ReadConfig(s.machine.Disk, paths.KubeletConfig)
	if !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged")
	}
	return s.withLastError(ctx, systemd.Kubelet, config.Check(ctx, s.machine.Network))
}

func (s *step) startKubelet(ctx context.Context) error {
	if _, found := kubelet.ReadConfig(s.machine.Disk, paths.KubeletConfig); !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged; copy it from another node")
	}
	return s.ensureUnit(ctx, systemd.Kubelet, s.Kubelet)
}

// waitForKubelet is nil once one kubelet process has stayed healthy. It gives up early on one that keeps dying.
func (s *step) waitForKubelet(ctx context.Context) error {
	const deathsAllowed = 2
	var pid string
	var since time.Time
	restarts := map[string]bool{}
	return retry.Until(ctx, s.healthLimit(), 500*time.Millisecond, func(ctx context.Context) error {
		unit, err := s.units().Show(ctx, systemd.Kubelet)
		if err != nil {
			return err
		}
		if restarts[unit.Restarts] = true; len(restarts) > deathsAllowed {
			return retry.Stop(s.withLastError(ctx, systemd.Kubelet, errors.New("the kubelet keeps exiting")))
		}
		if err := s.checkKubelet(ctx); err != nil || unit.PID != pid || pid == "0" {
			pid, since = unit.PID, time.Now()
			return errors.Join(errors.New("the kubelet is not healthy"), err)
		}
		if time.Since(since) < steady {
			return errors.New("the kubelet has only just started")
		}
		return nil
	})
}

func (s *Node) keepImageKubelet(version domain.Version) error {
	binary, err := s.imageKubelet()
	if err != nil {
		return err
	}
	return s.kept().Add(binary, version)
}

func (s *step) keepKubelet(context.Context) error {
	if err := s.keepImageKubelet(s.State.Member.Version); err != nil {
		return err
	}
	return s.kept().Only(s.State.Member.Version)
}

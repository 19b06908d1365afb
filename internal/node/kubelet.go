package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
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
	for _, version := range append(kept.Versions(), s.Disk.OldestManifest, oldFiles(s.config).Version()) {
		if !version.IsZero() {
			return version
		}
	}
	return s.Version
}

// chooseKubelet finds the kubelet of the running version, or else the image's, so that the node can serve.
func (s *step) chooseKubelet(ctx context.Context) (path string, version domain.Version, err error) {
	if wanted := s.runningVersion(); wanted.Compare(s.Version) != 0 {
		if kept.Has(wanted) {
			return kept.Path(wanted), wanted, nil
		}
		for _, candidate := range oldFiles(s.config).Kubelets() {
			out, err := command.Command{Name: candidate, Args: []string{"--version"}}.Run(ctx)
			if err == nil && strings.HasSuffix(strings.TrimSpace(out), " "+wanted.String()) {
				return candidate, wanted, nil
			}
		}
	}
	path, err = imageKubelet()
	return path, s.Version, err
}

func imageKubelet() (string, error) {
	path, err := exec.LookPath("kubelet")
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
	flags = slices.Concat(flags, kubelet.ReadFlags(paths.KubeletFlags), kubelet.ParseFlags(os.Getenv("KUBELET_EXTRA_ARGS")))
	p := program{Name: "kubelet", Path: path, Env: s.environ(), NodeIP: s.nodeIP()}
	if p.NodeIP != "" {
		flags = append(flags, kubelet.Flag{Name: "node-ip", Value: p.NodeIP})
	}
	for _, flag := range kubelet.Known(flags, version) {
		p.args = append(p.args, flag.String())
	}
	return p, err
}

func checkKubelet(ctx context.Context) error {
	config, found := kubelet.ReadConfig(paths.KubeletConfig)
	if !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged")
	}
	return withLastError(ctx, systemd.Kubelet, config.Check(ctx))
}

func (s *step) startKubelet(ctx context.Context) error {
	if _, found := kubelet.ReadConfig(paths.KubeletConfig); !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged; copy it from another node")
	}
	return ensureUnit(ctx, systemd.Kubelet, s.Kubelet)
}

// waitForKubelet is nil once one kubelet process has stayed healthy. It gives up early on one that keeps dying.
func (s *step) waitForKubelet(ctx context.Context) error {
	const deathsAllowed = 2
	var pid string
	var since time.Time
	restarts := map[string]bool{}
	return retry.Until(ctx, s.healthLimit(), 500*time.Millisecond, func(ctx context.Context) error {
		unit, err := systemd.Show(ctx, systemd.Kubelet)
		if err != nil {
			return err
		}
		if restarts[unit.Restarts] = true; len(restarts) > deathsAllowed {
			return retry.Stop(withLastError(ctx, systemd.Kubelet, errors.New("the kubelet keeps exiting")))
		}
		if err := checkKubelet(ctx); err != nil || unit.PID != pid || pid == "0" {
			pid, since = unit.PID, time.Now()
			return errors.Join(errors.New("the kubelet is not healthy"), err)
		}
		if time.Since(since) < steady {
			return errors.New("the kubelet has only just started")
		}
		return nil
	})
}

func keepImageKubelet(version domain.Version) error {
	binary, err := imageKubelet()
	if err != nil {
		return err
	}
	return kept.Add(binary, version)
}

func (s *step) keepKubelet(context.Context) error {
	if err := keepImageKubelet(s.State.Member.Version); err != nil {
		return err
	}
	return kept.Only(s.State.Member.Version)
}

package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

// crashesAllowed is how often a container may exit before its manifest is blamed.
const crashesAllowed = 2

// healthLimit is how long a component may take to become healthy: kubeadm's setting, with kubeadm's default.
func (s *step) healthLimit() time.Duration {
	if limit, err := time.ParseDuration(s.config.NodeDocument().Text("timeouts", "controlPlaneComponentHealthCheck")); err == nil && limit > 0 {
		return limit
	}
	return 4 * time.Minute
}

func (s *Node) ownEtcdURL() string {
	pod, _ := staticpod.Read(s.machine.Disk, paths.Manifests, part.Etcd)
	first, _, _ := strings.Cut(pod.Annotations[kube.EtcdURLAnnotation], ",")
	return first
}

func (s *Node) checkStaticPod(ctx context.Context, component part.Name) error {
	pod, err := staticpod.Read(s.machine.Disk, paths.Manifests, component)
	if err != nil {
		return err
	}
	return pod.Check(ctx, s.machine.Network)
}

func (s *step) container(ctx context.Context, component part.Name) (containerd.Container, error) {
	return s.runtime().Latest(ctx, string(component)+"-"+s.name(), string(component))
}

// checkControlPlane names the first of this node's static pods that is not healthy.
func (s *step) checkControlPlane(ctx context.Context) error {
	for _, component := range part.StaticPods {
		err := s.checkStaticPod(ctx, component)
		// etcd may be external, and a user may run the scheduler otherwise.
		if err == nil || errors.Is(err, fs.ErrNotExist) && component != part.APIServer {
			continue
		}
		if run, _ := s.container(ctx, component); run.Exited {
			// A power cut may have taken its log.
			if said := s.runtime().LastWords(ctx, run.ID); said != "" {
				return fmt.Errorf("%s is not running; it last said: %s", component, said)
			}
			return fmt.Errorf("%s is not running", component)
		}
		return fmt.Errorf("%s is not ready: %w", component, err)
	}
	return nil
}

// withControlPlaneError adds the cause to kubeadm's report that it waited in vain.
func (s *step) withControlPlaneError(ctx context.Context, err error) error {
	if ctx.Err() != nil || s.machine.Disk.Exists(paths.KubeletConfig) != machine.Yes {
		return err
	}
	cause := s.checkKubelet(ctx)
	if cause == nil && s.config.Role.IsControlPlane() {
		cause = s.checkControlPlane(ctx)
	}
	if cause == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, cause)
}

// waitForNewPod is nil once the pod that replaces before has stayed healthy. It gives up early on one that keeps exiting.
func (s *step) waitForNewPod(ctx context.Context, component part.Name, before containerd.Container) error {
	var id string
	var since time.Time
	crashes := map[string]bool{}
	return retry.Until(ctx, s.healthLimit(), 500*time.Millisecond, func(ctx context.Context) error {
		run, err := s.container(ctx, component)
		switch {
		case err != nil:
			return err
		case run.PodUID == before.PodUID || run.ID == "":
			return fmt.Errorf("the kubelet has not started %s from its new manifest", component)
		case run.Exited:
			err := fmt.Errorf("%s exits with the new settings, saying: %s", component, s.runtime().LastWords(ctx, run.ID))
			if crashes[run.ID] = true; len(crashes) >= crashesAllowed {
				return retry.Stop(err)
			}
			return err
		}
		if err := s.checkStaticPod(ctx, component); err != nil || run.ID != id {
			id, since = run.ID, time.Now()
			return errors.Join(fmt.Errorf("%s is not ready", component), err)
		}
		if time.Since(since) < steady {
			return fmt.Errorf("%s has only just started", component)
		}
		return nil
	})
}

package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"kairos-kubeadm/internal/base/delay"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/driver/containerd"
	"kairos-kubeadm/internal/driver/crash"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/retry"
)

const (
	glance           = 250 * time.Millisecond
	endingAnnotation = "kairos-kubeadm.io/ending"
)

// ReplacePods has kubeadm write the manifests of some components from documents, and is nil once those that have changed
// stay healthy. They restart together, so that the API server is away only once.
// wanted is kubeadm's preview of them, so that nothing stops for a manifest that stays the same.
func (r Room) ReplacePods(ctx context.Context, n *concern.Node, documents render.Documents, wanted map[part.Name]staticpod.Pod, components []part.Name) error {
	var changing []part.Name
	var names []string
	var pods []*newPod
	for _, component := range components {
		present, err := n.Manifest(component)
		if pod, made := wanted[component]; errors.Is(err, fs.ErrNotExist) || !made || err == nil && pod.Same(present) {
			continue
		}
		before, err := n.Container(ctx, component)
		if err != nil {
			return err
		}
		changing, names = append(changing, component), append(names, string(component))
		pods = append(pods, &newPod{component: component, present: present, before: before, crashes: map[string]bool{}})
	}
	if len(pods) == 0 {
		return nil
	}
	back := sync.OnceFunc(r.StepAside(ctx, n, changing...))
	n.Progress(fmt.Sprintf("Restarting %s.", strings.Join(names, ", ")))
	err := endPods(ctx, n, pods)
	if err == nil {
		err = writeManifests(ctx, n, documents, pods, back)
	}
	if back(); err != nil {
		return err
	}
	return await(ctx, n, pods, concern.Steady)
}

// endPods has the kubelet end the present pods. It looks only every 10 to 15 seconds whether a pod's successor can start, but
// at once for a new manifest. So each gets a stand-in first, which is its present manifest with one more annotation.
func endPods(ctx context.Context, n *concern.Node, pods []*newPod) error {
	for _, pod := range pods {
		standIn, err := pod.present.Annotated(endingAnnotation, pod.before.ID)
		if len(pod.present.Spec.Containers) > 0 && err == nil {
			err = n.Disk.Write(staticpod.Path(paths.Manifests, pod.component), standIn, 0o600)
		}
		if err != nil {
			return err
		}
	}
	// Past the limit, the stand-ins would start.
	_ = retry.Until(ctx, 8*time.Second, glance, func(context.Context) error {
		if slices.ContainsFunc(pods, func(pod *newPod) bool {
			return pod.before.PodUID != "" && n.Disk.Exists(filepath.Join(paths.Kubelet, "pods", pod.before.PodUID)) == machine.Yes
		}) {
			return errors.New("the kubelet has not cleared up")
		}
		return nil
	})
	// It forgets a pod only after its next look at the containers, which nothing shows.
	delay.For(ctx, 1500*time.Millisecond)
	return ctx.Err()
}

// writeManifests calls back as soon as the API server may start.
func writeManifests(ctx context.Context, n *concern.Node, documents render.Documents, pods []*newPod, back func()) error {
	for i, pod := range pods {
		if pod.component != part.Etcd {
			back()
		}
		standIn, _ := n.Container(ctx, pod.component)
		pod.former, pod.written = []string{pod.before.PodUID, standIn.PodUID}, time.Now()
		if err := n.Phase(ctx, documents, kubeadm.PodPhase(pod.component)...); err != nil {
			return err
		}
		if written, err := n.Manifest(pod.component); err == nil && written.Same(pod.present) {
			// A preview leaves out what needs a change to the machine, such as the users of a rootless control plane.
			pod.former = nil
		}
		if pod.component == part.Etcd {
			// An API server that waits for etcd lets the kubelet's requests hang, and so delays etcd's start.
			if err := await(ctx, n, pods[i:i+1], 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// await is nil once each pod has been healthy for steady. It gives up early on one that keeps exiting,
// but only when those before it are healthy, since it needs them.
func await(ctx context.Context, n *concern.Node, pods []*newPod, steady time.Duration) error {
	return retry.Until(ctx, n.HealthLimit(), glance, func(ctx context.Context) (first error) {
		for _, pod := range pods {
			err := pod.check(ctx, n, first == nil)
			first = cmp.Or(first, err)
		}
		if i := slices.IndexFunc(pods, func(pod *newPod) bool { return time.Since(pod.since) < steady }); first == nil && i >= 0 {
			return fmt.Errorf("%s has only just started", pods[i].component)
		}
		return first
	})
}

// newPod is one that replaces the present manifest's, whose container was before.
type newPod struct {
	component part.Name
	present   staticpod.Pod
	before    containerd.Container
	// former are the UIDs of that pod and of its stand-in. A run after written may have one all the same, if an earlier attempt left it.
	former  []string
	written time.Time

	// id is the run that has been healthy since then.
	id      string
	since   time.Time
	crashes map[string]bool
}

// check counts an exit only if the pod is to blame for it.
func (p *newPod) check(ctx context.Context, n *concern.Node, toBlame bool) error {
	run, err := n.Container(ctx, p.component)
	switch {
	case err != nil:
		return err
	case slices.Contains(p.former, run.PodUID) && !run.Created.After(p.written) || run.ID == "":
		return fmt.Errorf("the kubelet has not started %s from its new manifest", p.component)
	case run.Exited:
		err := fmt.Errorf("%s exits with the new settings, saying: %s", p.component, cmp.Or(crash.FatalLine(n.Runtime().Log(ctx, run.ID)), "nothing"))
		if toBlame {
			p.crashes[run.ID] = true
		}
		if len(p.crashes) >= concern.CrashesAllowed {
			return retry.Stop(err)
		}
		return err
	}
	if err := n.CheckStaticPod(ctx, p.component); err != nil {
		p.id = ""
		return fmt.Errorf("%s is not ready: %w", p.component, err)
	}
	if run.ID != p.id {
		p.id, p.since = run.ID, time.Now()
	}
	return nil
}

// RollBack is the node's RestoreFiles after a handover. When it returns, the etcd that it replaces has ended.
func (r Room) RollBack(ctx context.Context, n *concern.Node, files []string) error {
	stopping := slices.DeleteFunc(n.Files().ChangedPods(), func(component part.Name) bool {
		return !slices.Contains(files, staticpod.Path(paths.Manifests, component))
	})
	defer r.StepAside(ctx, n, stopping...)()
	if run, _ := n.Container(ctx, part.Etcd); run.Running && slices.Contains(stopping, part.Etcd) {
		// The restarted kubelet may end it late. Until then it would answer for its successor, and the turn would end too soon.
		note(ctx, n, "etcd is left to the kubelet", errors.Join(n.Halt(ctx, part.APIServer), n.Runtime().Stop(ctx, run.ID)))
	}
	return n.RestoreFiles(ctx, files)
}

// RestartPods is the node's own, but that the API server steps aside.
func (r Room) RestartPods(ctx context.Context, n *concern.Node, pods map[string][]string) error {
	const server = string(part.APIServer)
	if before, _ := n.Container(ctx, part.APIServer); pods[server] != nil && before.Running {
		r.StepAside(ctx, n, part.APIServer)()
		if now, err := n.Container(ctx, part.APIServer); err == nil && (now.ID != before.ID || now.Exited) {
			pods = maps.Clone(pods)
			delete(pods, server)
		}
	}
	return n.RestartPods(ctx, pods)
}

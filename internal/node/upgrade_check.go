package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/fingerprint"
	"kairos-kubeadm/internal/base/part"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config/render"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/refusal"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/plan"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/command"
)

// verdicts remembers checks that start programs, since an action that waits is tried every few seconds.
type verdicts map[string]verdict

type verdict struct {
	refusal *api.Decision
	until   time.Time
}

// judge runs check once for each set of inputs, and again after a while, as the cause may lie in none of them.
// A check that fails is not remembered.
func (s *step) judge(inputs string, check func() error) error {
	maps.DeleteFunc(s.verdicts, func(_ string, v verdict) bool { return time.Now().After(v.until) })
	key := fingerprint.Of([]string{inputs, fingerprint.Of(s.config), fingerprint.Of(s.hashPatches(userPatches(s.config))), s.ConfigRead().String()})
	known, found := s.verdicts[key]
	if !found {
		err := check()
		if known.refusal, _ = errors.AsType[*api.Decision](err); err != nil && known.refusal == nil {
			return err
		}
		known.until = time.Now().Add(10 * time.Minute)
		s.verdicts[key] = known
	}
	if known.refusal != nil {
		return known.refusal
	}
	return nil
}

// upgradeStage is the upgrade of a control plane's static pods, or of its kubelet.
type upgradeStage struct {
	kubeletOnly bool
	check       func(settings.Shared) error
	// run gets the cluster's settings. If they are corrected, it stores them with correct before it uses them.
	run func(ctx context.Context, shared settings.Shared, correct func() error) error
}

// runStage runs a stage under the Lease, if its check passes.
func (s *step) runStage(ctx context.Context, admin access, stage upgradeStage) error {
	// Before the Lease too, so that a node that is refused does not keep taking it.
	if _, err := s.settingsFor(stage, s.Member.Live, s.Member.Record); err != nil {
		return err
	}
	return s.exclusively(ctx, admin, plan.MayRestart, func(ctx context.Context) error {
		// Read under the Lease, since another control plane may have gone first meanwhile.
		live, record, err := readSettings(ctx, admin.client)
		if err != nil {
			return err
		}
		correction, err := s.settingsFor(stage, live, record)
		if err != nil {
			return err
		}
		err = stage.run(ctx, correction.Shared, func() error { return s.storeCorrection(ctx, admin.client, live, correction) })
		if _, postponed := errors.AsType[*api.Decision](err); !postponed && ctx.Err() == nil {
			s.upgradeFailed = err != nil
		}
		return err
	})
}

// settingsFor are the cluster's, with the corrections in this node's file if the stage cannot do without them.
func (s *step) settingsFor(stage upgradeStage, live settings.Shared, record plan.Record) (settings.Correction, error) {
	check := func(shared settings.Shared) error {
		return s.judge(fmt.Sprint(stage.kubeletOnly, fingerprint.Of(shared)), func() error { return stage.check(shared) })
	}
	refused := check(live)
	if _, isRefusal := errors.AsType[*api.Decision](refused); !isRefusal && (refused != nil || !s.upgradeFailed) {
		return settings.Correction{Shared: live}, refused
	}
	in := s.SettingsInput(s.config)
	// The stored documents are in the format of the version that stored them.
	in.Version, in.Live, in.History = cmp.Or(kube.VersionIn(live.Cluster), s.Version), live, record.Settings
	correction, err := settings.Mend(in, stage.kubeletOnly)
	if err != nil || len(live.KeysChangedIn(correction.Shared)) == 0 {
		return correction, refused
	}
	return correction, check(correction.Shared)
}

func (s *step) storeCorrection(ctx context.Context, client *kube.Client, live settings.Shared, correction settings.Correction) error {
	keys := live.KeysChangedIn(correction.Shared)
	if len(keys) == 0 {
		return nil
	}
	s.log.Infof("Taking these corrections into the upgrade: %s.", strings.Join(keys, ", "))
	if err := storeSettings(ctx, client, live, correction.Shared); err != nil {
		return err
	}
	return s.remember(func(stored *state.State) { stored.Member.Cluster = &correction.Accepted })
}

// checkUpgrade refuses only on evidence. What it cannot find out is left to kubeadm, which rolls back a component that fails.
func (s *step) checkUpgrade(ctx context.Context, admin access, shared settings.Shared) error {
	s.progress(fmt.Sprintf("Checking the settings with the programs of %s.", s.Version))
	if err := s.checkKubeletUpgrade(ctx, shared.Kubelet, shared.KubeProxy); err != nil {
		return err
	}
	cluster := shared.Cluster.Clone()
	cluster["kubernetesVersion"] = s.Version.String()
	documents, pods, err := s.preview(ctx, cluster)
	if err != nil {
		s.log.Warnf("The control plane's settings go unchecked: %v", err)
		return ctx.Err()
	}
	for _, component := range part.StaticPods {
		pod, made := pods[component]
		if _, err := staticpod.Read(s.machine.Disk, paths.Manifests, component); err != nil || !made {
			continue
		}
		if component == part.Etcd {
			if pod.Version().Before(s.Disk.EtcdVersion) {
				// kubeadm leaves a newer etcd as it is.
				continue
			}
			if err := s.checkEtcdStep(ctx, admin, pod.Version(), plan.UpgradeRefused); err != nil {
				return err
			}
		}
		if said := s.refusalOf(ctx, pod, documents); said != "" {
			return s.upgradeRefused(component, said)
		}
	}
	return ctx.Err()
}

func (s *step) upgradeRefused(component part.Name, said string) *api.Decision {
	return api.Blocked(plan.UpgradeRefused, "The upgrade to %s is held, because its %s refuses a setting: %s. "+
		"Correct that in the cloud-config that sets it, and run `kairos-kubeadm apply` there. If none does, edit the cluster's ConfigMap of it in kube-system.", s.Version, component, said)
}

// preview returns the static pods that this control plane would get from a ClusterConfiguration.
func (s *step) preview(ctx context.Context, cluster domain.Document) (render.Documents, map[part.Name]staticpod.Pod, error) {
	documents, err := s.phaseDocuments(s.config, cluster, nil)
	if err != nil {
		return documents, nil, err
	}
	pods, err := s.kubeadm().Manifests(ctx, documents)
	return documents, pods, err
}

// refusalOf has a pod's program read its flags and gates, which all of them do before they print their version.
func (s *step) refusalOf(ctx context.Context, pod staticpod.Pod, documents render.Documents) string {
	image, err := s.ensureImage(ctx, pod.Image(), documents)
	// The kubelet would put variables in place of these.
	line := slices.DeleteFunc(pod.Command(), func(argument string) bool { return strings.Contains(argument, "$(") })
	empty := paths.Run + "/empty"
	if err = errors.Join(err, s.machine.Disk.MakeDirs(empty, 0o700)); err != nil || len(line) == 0 {
		s.log.Warnf("The flags of %s go unchecked: %v", pod.Name, err)
		return ""
	}
	bounded, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return refusal.In(s.runtime().Run(bounded, image, empty, line[0], append(line[1:], "--version")...))
}

// checkKubeletUpgrade also has the kubelet judge kube-proxy's gates, since the two know the same ones.
func (s *step) checkKubeletUpgrade(ctx context.Context, config, kubeProxy domain.Document) error {
	if refused := s.CgroupRefusal(s.config, config); refused != nil {
		return refused
	}
	own := settings.Apply(config, settings.Diff(nil, settings.OwnKubelet(s.config)))
	if said := s.kubeletRefusal(ctx, append(kubelet.GateFlags(own), s.mendedKubeletFlags()...)); said != "" {
		return s.upgradeRefused(part.Kubelet, said)
	}
	if gates := kubelet.GateFlags(kubeProxy); len(gates) > 0 {
		if said := s.kubeletRefusal(ctx, gates); said != "" {
			return s.upgradeRefused(part.KubeProxy, said)
		}
	}
	return ctx.Err()
}

// mendedKubeletFlags are the present flags, but for those that the file has since changed or dropped.
func (s *step) mendedKubeletFlags() []kubelet.Flag {
	present := kubelet.ReadFlags(s.machine.Disk, paths.KubeletFlags)
	return slices.DeleteFunc(s.kubeletFlags(s.config), func(flag kubelet.Flag) bool {
		return !slices.ContainsFunc(present, func(other kubelet.Flag) bool { return other.Name == flag.Name })
	})
}

// mendKubeletFlags takes the file's corrections if the image's kubelet refuses the present flags.
func (s *step) mendKubeletFlags(ctx context.Context) error {
	if s.kubeletRefusal(ctx, knownFlags(kubelet.ReadFlags(s.machine.Disk, paths.KubeletFlags), s.Version)) == "" {
		return nil
	}
	return kubelet.WriteFlags(s.machine.Disk, paths.KubeletFlags, s.mendedKubeletFlags())
}

// kubeletRefusal has the image's kubelet read flags and gates. It then stops at a configuration that is not there.
func (s *Node) kubeletRefusal(ctx context.Context, flags []kubelet.Flag) string {
	var args []string
	for _, flag := range flags {
		args = append(args, flag.String())
	}
	_, err := s.machine.Programs.Run(ctx, command.Command{Name: "kubelet", Args: append(args, "--config="+paths.Run+"/no-such-file")})
	return refusal.In(err)
}

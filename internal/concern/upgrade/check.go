package upgrade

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
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/refusal"
	"kairos-kubeadm/internal/driver/staticpod"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/utils/command"
)

// keptOutHold spaces out attempts that cost this control plane its API for minutes each.
const keptOutHold = 6 * time.Hour

// upgradeStage is the upgrade of a control plane's static pods, or of its kubelet.
type upgradeStage struct {
	kubeletOnly bool
	check       func(settings.Shared) error
	// run gets the cluster's settings. If they are corrected, it stores them with correct before it uses them.
	run func(ctx context.Context, shared settings.Shared, correct func() error) error
}

// runStage runs a stage under the Lease, if its check passes.
func (n *facts) runStage(ctx context.Context, admin concern.Admin, stage upgradeStage) error {
	// Before the Lease too, so that a node that is refused does not keep taking it.
	if _, err := n.settingsFor(stage, n.Cluster.Live, n.Cluster.Record); err != nil {
		return err
	}
	return n.Exclusively(ctx, admin, concern.MayRestart, func(ctx context.Context) error {
		// Read under the Lease, since another control plane may have gone first meanwhile.
		live, record, err := concern.ReadSettings(ctx, admin.Client)
		if err != nil {
			return err
		}
		correction, err := n.settingsFor(stage, live, record)
		if err != nil {
			return err
		}
		err = stage.run(ctx, correction.Shared, func() error { return n.storeCorrection(ctx, admin.Client, live, correction) })
		if _, postponed := errors.AsType[*api.Decision](err); !postponed && ctx.Err() == nil {
			n.room.failed = err != nil
		}
		return err
	})
}

// settingsFor are the cluster's, with the corrections in this node's file if the stage cannot do without them.
func (n *facts) settingsFor(stage upgradeStage, live settings.Shared, record concern.Record) (settings.Correction, error) {
	check := func(shared settings.Shared) error {
		return n.Judge(fmt.Sprint(stage.kubeletOnly, fingerprint.Of(shared)), func() error { return stage.check(shared) })
	}
	refused := check(live)
	if _, isRefusal := errors.AsType[*api.Decision](refused); !isRefusal && (refused != nil || !n.room.failed) {
		return settings.Correction{Shared: live}, refused
	}
	in := n.SettingsInput(n.Config, n.HashPatches(concern.UserPatches(n.Config)))
	// The stored documents are in the format of the version that stored them.
	in.Version, in.Live, in.History = cmp.Or(kube.VersionIn(live.Cluster), n.Version), live, record.Settings
	correction, err := settings.Mend(in, stage.kubeletOnly)
	if err != nil || len(live.KeysChangedIn(correction.Shared)) == 0 {
		return correction, refused
	}
	return correction, check(correction.Shared)
}

func (n *facts) storeCorrection(ctx context.Context, client *kube.Client, live settings.Shared, correction settings.Correction) error {
	keys := live.KeysChangedIn(correction.Shared)
	if len(keys) == 0 {
		return nil
	}
	n.Log.Infof("Taking these corrections into the upgrade: %s.", strings.Join(keys, ", "))
	if err := storeSettings(ctx, client, live, correction.Shared); err != nil {
		return err
	}
	return n.Remember(func(stored *state.Node) { stored.Member.Accept(correction.Accepted) })
}

// checkUpgrade refuses only on evidence. What it cannot find out shows when the component starts, which is then rolled back.
func (n *facts) checkUpgrade(ctx context.Context, admin concern.Admin, shared settings.Shared) error {
	n.Progress(fmt.Sprintf("Checking the settings with the programs of %s.", n.Version))
	if err := n.checkKubeletUpgrade(ctx, shared.Kubelet, shared.KubeProxy); err != nil {
		return err
	}
	documents, pods, err := n.previewUpgrade(ctx, shared.Cluster)
	if err != nil {
		n.Log.Warnf("The control plane's settings go unchecked: %v", err)
		return ctx.Err()
	}
	for _, component := range part.StaticPods {
		pod, made := pods[component]
		if _, err := n.Manifest(component); err != nil || !made {
			continue
		}
		if component == part.Etcd {
			if pod.Version().Before(n.Found.EtcdVersion) {
				// kubeadm leaves a newer etcd as it is.
				continue
			}
			if err := n.checkEtcdManifest(pods); err != nil {
				return err
			}
			if err := n.room.CheckEtcdStep(ctx, n.Node, admin, pod.Version(), UpgradeRefused); err != nil {
				return err
			}
		}
		if said := n.RefusalOf(ctx, pod, documents); said != "" {
			return n.upgradeRefused(component, said)
		}
	}
	return ctx.Err()
}

// checkEtcdManifest refuses new static pods whose etcd would cost the cluster its data or its API.
func (n *facts) checkEtcdManifest(wanted map[part.Name]staticpod.Pod) error {
	pod, made := wanted[part.Etcd]
	present, err := n.Manifest(part.Etcd)
	if now, next := present.EtcdPlaces(), pod.EtcdPlaces(); err == nil && made && now != next {
		return api.Blocked(UpgradeRefused, "The upgrade to %s is held, because it would start etcd without its data: the manifest keeps that in %s, "+
			"and the cluster's settings name %s. Put the manifest's directories into the ConfigMap kubeadm-config, or into `patches`.", n.Version, now, next)
	}
	if time.Since(n.room.keptOutAt) < keptOutHold && maps.EqualFunc(wanted, n.room.keptOut, staticpod.Pod.Same) {
		return api.Blocked(UpgradeRefused, "The upgrade to %s is held, because the API server could not use etcd with the cluster's settings for it. "+
			"If you have edited etcd's manifest, put that edit into the ConfigMap kubeadm-config, or into `patches`. Otherwise it is tried again every six hours.", n.Version)
	}
	return nil
}

func (n *facts) upgradeRefused(component part.Name, said string) *api.Decision {
	return api.Blocked(UpgradeRefused, "The upgrade to %s is held, because its %s refuses a setting: %s. "+
		"Correct that in the cloud-config that sets it, and run `kairos-kubeadm apply` there. If none does, edit the cluster's ConfigMap of it in kube-system.", n.Version, component, said)
}

// checkKubeletUpgrade also has the kubelet judge kube-proxy's gates, since the two know the same ones.
func (n *facts) checkKubeletUpgrade(ctx context.Context, config, kubeProxy domain.Document) error {
	if refused := n.CgroupRefusal(config); refused != nil {
		return refused
	}
	own := settings.Apply(config, settings.Diff(nil, settings.OwnKubelet(n.Config)))
	flags, err := kubelet.ReadFlags(n.Disk, paths.KubeletFlags)
	if err != nil {
		return err
	}
	if said := n.kubeletRefusal(ctx, append(kubelet.GateFlags(own), n.mendedKubeletFlags(flags)...)); said != "" {
		return n.upgradeRefused(part.Kubelet, said)
	}
	if gates := kubelet.GateFlags(kubeProxy); len(gates) > 0 {
		if said := n.kubeletRefusal(ctx, gates); said != "" {
			return n.upgradeRefused(part.KubeProxy, said)
		}
	}
	return ctx.Err()
}

// mendedKubeletFlags are the present flags, but for those that the file has since changed or dropped.
func (n *facts) mendedKubeletFlags(present []kubelet.Flag) []kubelet.Flag {
	return slices.DeleteFunc(n.KubeletFlags(present, n.Config), func(flag kubelet.Flag) bool {
		return !slices.ContainsFunc(present, func(other kubelet.Flag) bool { return other.Name == flag.Name })
	})
}

// mendKubeletFlags takes the file's corrections if the image's kubelet refuses the present flags.
func (n *facts) mendKubeletFlags(ctx context.Context) error {
	present, err := kubelet.ReadFlags(n.Disk, paths.KubeletFlags)
	if err != nil || n.kubeletRefusal(ctx, concern.KnownFlags(slices.Clone(present), n.Version)) == "" {
		return err
	}
	return kubelet.WriteFlags(n.Disk, paths.KubeletFlags, n.mendedKubeletFlags(present))
}

// kubeletRefusal has the image's kubelet read flags and gates. It then stops at a configuration that is not there.
func (n *facts) kubeletRefusal(ctx context.Context, flags []kubelet.Flag) string {
	var args []string
	for _, flag := range flags {
		args = append(args, flag.String())
	}
	_, err := n.Programs.Run(ctx, command.Command{Name: "kubelet", Args: append(args, "--config="+paths.Run+"/no-such-file")})
	return refusal.In(err)
}

// storeSettings writes those of the cluster's three documents in which changed differs from live. It restarts nothing.
func storeSettings(ctx context.Context, client *kube.Client, live, changed settings.Shared) error {
	for _, place := range []struct {
		store    func(context.Context, domain.Document) error
		was, now domain.Document
	}{
		{client.StoreClusterConfiguration, live.Cluster, changed.Cluster},
		{client.StoreKubeletConfiguration, live.Kubelet, changed.Kubelet},
		{client.StoreKubeProxyConfiguration, live.KubeProxy, changed.KubeProxy},
	} {
		if len(settings.Diff(place.was, place.now)) == 0 {
			continue
		}
		if err := place.store(ctx, place.now); err != nil {
			return err
		}
	}
	return nil
}

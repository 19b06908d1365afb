package settings

import (
	"strings"
	"testing"
)

func TestMendTakesOnlyWhatCanFreeAnUpgrade(t *testing.T) {
	const before = `
cluster: {etcd: {local: {extraArgs: [{name: dropped, value: a}]}}, apiServer: {extraArgs: [{name: feature-gates, value: "Gone=true,Kept=true"}]}}
kubelet: {featureGates: {Gone: true}}`
	const after = `
cluster:
  etcd: {local: {imageTag: 3.5.26-0, extraArgs: [{name: successor, value: a}]}}
  apiServer: {certSANs: [new.example], extraArgs: [{name: feature-gates, value: Kept=true}]}
kubelet: {maxPods: 7, failCgroupV1: false, featureGates: {New: true}}`
	for _, minor := range []int{30, 36} {
		c := found(t, minor, before)
		m := c.join(before)
		m.review(file(after))
		mended, err := Mend(m.in)
		got := strings.NewReplacer("[", ".", "]", "", "clusterConfiguration.", "", "kubeletConfiguration.", "").Replace(strings.Join(c.live.KeysChangedIn(mended), " "))
		if want := "apiServer.extraArgs.feature-gates etcd.local.extraArgs.dropped etcd.local.imageTag failCgroupV1 featureGates.Gone"; got != want || err != nil {
			t.Errorf("1.%d takes %s (%v), want %s", minor, got, err, want)
		}

		// The rest follows as any change does, and another control plane's stale file undoes nothing.
		stale := c.join(before)
		c.live = mended
		if rest := m.apply(after); rest.Publish == nil || rest.Target.Kubelet.Get("maxPods") == nil {
			t.Errorf("1.%d: the other changes are lost: %+v", minor, rest)
		}
		stale.review(file(before))
		if again, _ := Mend(stale.in); len(c.live.KeysChangedIn(again)) > 0 {
			t.Errorf("1.%d: a stale file changes %q", minor, c.live.KeysChangedIn(again))
		}
	}
}

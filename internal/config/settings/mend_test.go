package settings

import (
	"strings"
	"testing"
)

const (
	beforeMending = `
cluster: {etcd: {local: {extraArgs: [{name: dropped, value: a}]}}, apiServer: {extraArgs: [{name: feature-gates, value: "Gone=true,Kept=true"}]}}
kubelet: {featureGates: {Gone: true}}`
	afterMending = `
cluster:
  etcd: {local: {imageTag: 3.5.26-0, extraArgs: [{name: successor, value: a}]}}
  apiServer: {certSANs: [new.example], extraArgs: [{name: feature-gates, value: Kept=true}]}
kubelet: {maxPods: 7, failCgroupV1: false}`
	mendedKeys = "apiServer.extraArgs.feature-gates etcd.local.extraArgs.dropped etcd.local.imageTag failCgroupV1 featureGates.Gone"
)

// mend does what an upgrade does, and names what it took.
func (m *member) mend(documents string, kubeletsOnly bool) string {
	m.Helper()
	m.review(file(documents))
	correction, err := Mend(m.in, kubeletsOnly)
	if err != nil {
		m.Fatal(err)
	}
	keys := strings.Join(m.live.KeysChangedIn(correction.Shared), " ")
	m.live, m.in.Accepted = correction.Shared, correction.Accepted
	return strings.NewReplacer("[", ".", "]", "", "clusterConfiguration.", "", "kubeletConfiguration.", "").Replace(keys)
}

func TestMendTakesOnlyWhatCanFreeAnUpgrade(t *testing.T) {
	for _, minor := range []int{30, 36} {
		c := found(t, minor, beforeMending)
		m, stale := c.join(beforeMending), c.join(beforeMending)
		if got := m.mend(afterMending, false); got != mendedKeys {
			t.Errorf("1.%d takes %s", minor, got)
		}
		if got := stale.mend(beforeMending, false); got != "" {
			t.Errorf("1.%d: another control plane's stale file changes %s", minor, got)
		}
		if rest := m.apply(afterMending); rest.Publish == nil || rest.Target.Kubelet.Get("maxPods") == nil {
			t.Errorf("1.%d: the other changes are lost: %+v", minor, rest)
		}
	}
}

func TestACorrectionCanBeTakenBack(t *testing.T) {
	for _, minor := range []int{30, 36} {
		c := found(t, minor, beforeMending)
		m, was := c.join(beforeMending), c.live
		m.mend(afterMending, false)
		if m.mend(beforeMending, false); len(was.KeysChangedIn(c.live)) > 0 {
			t.Errorf("1.%d keeps %q", minor, was.KeysChangedIn(c.live))
		}
	}
}

func TestMendingAnAdoptedNodeAndTheKubeletsAlone(t *testing.T) {
	m := found(t, 36, beforeMending).join(beforeMending)
	m.in.Adopted = true
	if got := m.mend(afterMending, true); got != "failCgroupV1 featureGates.Gone" {
		t.Errorf("it takes %s", got)
	}
}

package agent

import (
	"testing"

	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

func TestAControlPlaneServesOnlyItsOwnCluster(t *testing.T) {
	known := func() *world {
		w := settled(controlPlane)
		w.Disk.EtcdPod, w.State.Member.ClusterID, w.Member.ClusterID = machine.Yes, "ours", "ours"
		return w
	}
	check(t, []example{
		{"its own", known(), nil, ""},
		{"the first that it sees is recorded", known(), func(w *world) { w.State.Member.ClusterID = "" }, "Working:RecordCluster"},
		{"but not one that its administrator cannot read", known(), func(w *world) { w.State.Member.ClusterID, w.Member.APIError = "", "forbidden" }, "Waiting:ClusterUnreachable"},
		{"no answer is not another cluster", known(), func(w *world) { w.Member.ClusterID = "" }, ""},
		{"a partial loss", known(), func(w *world) { w.Disk.EtcdMissing, w.Kubelet.Wanted = "wal", machine.No }, "Blocked:EtcdDataLost"},
		{"a running kubelet would start etcd empty", known(), func(w *world) { w.Disk.EtcdMissing = "wal" }, "Working:HoldKubelet"},
		{"it has done so", known(), func(w *world) { w.Member.ClusterID = "another" }, "Working:HoldKubelet"},
		{"and stays held", known(), func(w *world) { w.Disk.EtcdDisowned, w.Member.ClusterID, w.Kubelet.Wanted = true, "", machine.No }, "Blocked:EtcdDataLost"},
		{"settings that lead to another are undone", known(), func(w *world) { w.Member.ClusterID, w.State.Change = "another", &state.Change{} }, "Working:RollBack"},
		{"an external etcd is not ours to stop", known(), func(w *world) { w.Disk.EtcdPod, w.Member.ClusterID = machine.No, "another" }, "Blocked:EtcdDataLost"},
	})
}

package catalog

import (
	"reflect"
	"slices"
	"testing"
)

func TestLook(t *testing.T) {
	const table Table = "#\nasked minors 25 29 30 31\nflag a 25-25 30-31=int\nflag a-b 25-29\ngate a 29-30=on,+B\n"
	for _, tt := range []struct {
		sort  Sort
		name  string
		minor int
		want  Entry
	}{
		{Flag, "a", 30, Entry{Has: true, Facts: []string{"int"}}},
		{Flag, "a", 29, Entry{Last: 25, Next: 30}},
		{Flag, "a-b", 31, Entry{Last: 29}},
		{Flag, "a 25-25", 30, Entry{}},
		{Flag, "", 30, Entry{}},
		{Gate, "a", 29, Entry{Has: true, Facts: []string{"on", "+B"}}},
	} {
		if got := table.Look(tt.sort, tt.name, tt.minor); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%s %q in %d: got %+v", tt.sort, tt.name, tt.minor, got)
		}
	}
}

func TestEverySupportedMinorIsThere(t *testing.T) {
	for minor := Oldest(); minor <= kubeadm.Newest(); minor++ {
		for _, table := range []Table{APIServer, ControllerManager, Scheduler, Kubelet} {
			if !table.Look(Flag, "feature-gates", minor).Has {
				t.Errorf("1.%d is missing from a table", minor)
			}
		}
		if !Gates.Look(Gate, "AllBeta", minor).Has || !slices.Contains(Etcd.Minors(), EtcdOf(minor)) {
			t.Errorf("the gates or the etcd of 1.%d are missing", minor)
		}
	}
}

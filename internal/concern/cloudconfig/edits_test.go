package cloudconfig

import (
	"context"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/internal/state"
	"kairos-kubeadm/stages"
	"kairos-kubeadm/utils/command"
)

// reader stands for the process that reads the files.
type reader struct {
	linux.Programs
	prints string
	calls  []string
}

func (r *reader) Run(_ context.Context, c command.Command) (string, error) {
	r.calls = append(r.calls, c.Args[1])
	return r.prints, nil
}

func TestEdits(t *testing.T) {
	disk, process := linux.Under(t.TempDir()), &reader{}
	write := func(name, text string) {
		if err := disk.Write(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const file, handed = "/oem/90_custom.yaml", `{"cluster": {"role": "worker"}}`
	write(file, "#cloud-config\nhostname: a\ncluster: {}\n")
	if err := NoteBoot(disk); err != nil {
		t.Fatal(err)
	}
	rule := Edits()
	expect := func(prints string, want api.Reason, says string) {
		t.Helper()
		process.prints = prints
		n := &concern.Node{Machine: machine.Machine{Disk: disk, Programs: process}}
		n.Desired.Cluster, n.State.Member, n.Found.Kubeconfig = &domain.ClusterContext{Role: domain.RoleWorker}, &state.Member{}, machine.Yes
		if got := engine.Survey(t.Context(), n, engine.Past{}, rule).Status.Conditions.Of(api.Config); got.Reason != want || !strings.Contains(got.Cause, says) {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	expect(handed, "", "")
	expect(handed, "", "")
	write(paths.Stages, stages.Header+"stages: {}\n")
	write("/oem/notes.yaml", "users: []\n")
	write(file, "#cloud-config\r\n# A comment.\r\ncluster: {}\r\nhostname: \"a\"\r\n")
	expect(handed, "", "")
	write(file, "#cloud-config\nhostname: a\ncluster: {rol: worker}\n")
	expect(`{"problems": ["line 3"]}`, api.ConfigInvalid, "line 3")
	write(file, "#cloud-config\nhostname: a\ncluster: {role: init}\n")
	expect(`{"cluster": {"role": "init"}}`, NotApplied, "")
	write(file, "#cloud-config\ncluster: {}\nusers: [{name: b}]\n")
	if err := NoteBoot(disk); err != nil {
		t.Fatal(err)
	}
	expect(handed, RebootNeeded, "(users, hostname)")
	if got := strings.Join(process.calls, " "); got != "--offline=true"+strings.Repeat(" --offline=false", 4) {
		t.Errorf("the files were read with %s", got)
	}
}

package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kairos-io/kairos-sdk/bus"
	"github.com/mudler/go-pluggable"
	"gopkg.in/yaml.v3"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/stages"
)

// site stands in for a node's configuration directories.
type site struct {
	*testing.T
	oem, stages, sentinel string
}

func newSite(t *testing.T) site {
	t.Helper()
	root := t.TempDir()
	s := site{t, filepath.Join(root, "oem"), filepath.Join(root, "oem", "made", "stages.yaml"), filepath.Join(root, "recovery_mode")}
	dirs, inert := ConfigDirs, paths.InertBoots
	t.Cleanup(func() { ConfigDirs, paths.InertBoots = dirs, inert })
	ConfigDirs, paths.InertBoots = []string{s.oem}, []string{s.sentinel}
	// Load extends PATH; this puts it back.
	t.Setenv("PATH", root)
	return s
}

func (s site) cloudConfig(role string) string {
	return "#cloud-config\ncluster:\n  cluster_token: a-long-enough-secret\n  control_plane_host: 192.0.2.10\n" +
		"  role: " + role + "\n  cluster_config_path: " + s.stages + "\n"
}

func (s site) write(path, content string) string {
	s.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s site) payload(cloudConfig string) string {
	s.Helper()
	// Otherwise the plugin would write to the default place, on the machine that runs the test.
	if path := config.LoadMerged([]byte(cloudConfig), ConfigDirs, config.Options{}).StagesPath; path != s.stages {
		s.Fatalf("cluster_config_path is read as %q", path)
	}
	data, _ := json.Marshal(bus.EventPayload{Config: cloudConfig})
	return string(data)
}

func (s site) fire(event pluggable.Event) (answer pluggable.EventResponse) {
	s.Helper()
	stdin, _ := json.Marshal(event)
	var stdout bytes.Buffer
	code := Run([]string{string(bus.EventBoot)}, bytes.NewReader(stdin), &stdout, io.Discard)
	if err := json.Unmarshal(stdout.Bytes(), &answer); err != nil || code != 0 {
		s.Fatalf("exit %d, answer %q", code, &stdout)
	}
	return answer
}

func (s site) boot(cloudConfig string) {
	s.Helper()
	if answer := s.fire(pluggable.Event{Data: s.payload(cloudConfig)}); answer.Error != "" {
		s.Fatal(answer.Error)
	}
}

// desired is what the stages file would hand to the service.
func (s site) desired() (desired domain.Desired) {
	s.Helper()
	var file struct {
		Stages map[string][]struct {
			Files []struct{ Path, Content string }
		}
	}
	content, err := os.ReadFile(s.stages)
	if err = errors.Join(err, yaml.Unmarshal(content, &file)); err != nil {
		s.Fatal(err)
	}
	for _, written := range file.Stages["boot.before"][0].Files {
		if written.Path == paths.Desired && json.Unmarshal([]byte(written.Content), &desired) == nil {
			return desired
		}
	}
	s.Fatalf("no desired state in %s", content)
	return desired
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestBootWritesPrivateStagesOnlyWhenTheyDiffer(t *testing.T) {
	s := newSite(t)
	boot := func(role string) os.FileInfo {
		s.boot(s.cloudConfig(role))
		info, err := os.Stat(s.stages)
		if err != nil || info.Mode().Perm() != 0o600 {
			t.Fatalf("the stages file is %v (%v)", info, err)
		}
		if got := s.desired().Cluster; got == nil || string(got.Role) != role || got.Endpoint.String() != "192.0.2.10:6443" {
			t.Fatalf("the service would get %+v", s.desired())
		}
		return info
	}
	if !os.SameFile(boot("init"), boot("init")) {
		t.Error("an unchanged boot wrote the file again")
	}
	if err := os.Chmod(s.stages, 0o644); err != nil {
		t.Fatal(err)
	}
	boot("init")
	boot("controlplane")
}

func TestPayloadInAFile(t *testing.T) {
	s := newSite(t)
	answer := s.fire(pluggable.Event{File: s.write(filepath.Join(t.TempDir(), "payload"), s.payload(s.cloudConfig("worker")))})
	if got := s.desired().Cluster; answer.Error != "" || got == nil || got.Role != domain.RoleWorker {
		t.Errorf("answered %+v and wrote %+v", answer, got)
	}
}

func TestBadConfigStillReachesTheService(t *testing.T) {
	s := newSite(t)
	file := s.write(filepath.Join(s.oem, "90_custom.yaml"), s.cloudConfig("master"))
	s.boot(s.cloudConfig("master"))
	if got := s.desired(); got.Cluster != nil || len(got.Problems) != 1 || !strings.HasPrefix(got.Problems[0], file+":5: cluster.role") {
		t.Errorf("the service would get %+v", got)
	}
}

func TestUnreadableEventKeepsTheLastStages(t *testing.T) {
	s := newSite(t)
	s.boot(s.cloudConfig("worker"))
	for _, event := range []pluggable.Event{{}, {Data: "not JSON"}, {File: filepath.Join(s.oem, "missing")}} {
		if answer := s.fire(event); answer.Error == "" || !exists(s.stages) {
			t.Errorf("%+v: answered %+v; stages kept: %v", event, answer, exists(s.stages))
		}
	}
}

func TestOnlyStaleStagesAreRemoved(t *testing.T) {
	s := newSite(t)
	kept := map[string]bool{
		s.write(filepath.Join(s.oem, "earlier.yaml"), stages.Header+"name: kairos-kubeadm\n"):                            false,
		s.write(filepath.Join(s.oem, "sub", "old.yml"), "#cloud-config\nname: Kubeadm Kairos Cluster Provider\n"):        false,
		s.write(filepath.Join(s.oem, "user.yaml"), "#cloud-config\nname: mine\n"):                                        true,
		s.write(filepath.Join(s.oem, "alike.yaml"), "#cloud-config\nname: Kubeadm Kairos Cluster Provider, my extras\n"): true,
		s.write(filepath.Join(s.oem, "earlier.yaml.bak"), stages.Header):                                                 true,
		s.stages: true,
	}
	s.boot(s.cloudConfig("worker"))
	for path, want := range kept {
		if exists(path) != want {
			t.Errorf("%s exists: %v, want %v", path, !want, want)
		}
	}
}

func TestMachineWithNoClusterBlockGetsNoStages(t *testing.T) {
	if thisNode.IsMember() || exists(paths.State) {
		t.Skip("this machine is a node, so stages would be written for it")
	}
	s := newSite(t)
	s.boot(s.cloudConfig("worker"))
	if answer := s.fire(pluggable.Event{Data: `{"config":"#cloud-config\nhostname: plain\n"}`}); answer.Error != "" || exists(s.stages) {
		t.Errorf("answered %+v; stages kept: %v", answer, exists(s.stages))
	}
}

func TestInertBootWritesNothing(t *testing.T) {
	s := newSite(t)
	s.write(s.sentinel, "")
	if s.boot(s.cloudConfig("init")); exists(s.oem) {
		t.Error("something was written")
	}
}

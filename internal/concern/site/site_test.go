package site

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/client-go/util/cert"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/machine/linux"
	"kairos-kubeadm/utils/atomicfile"
	"kairos-kubeadm/utils/command"
)

// machineWith is a machine in a temporary directory, on which no program runs.
func machineWith(t *testing.T, files map[string]string) Machine {
	t.Helper()
	m := Machine{machine.Machine{Disk: linux.Under(t.TempDir()), Programs: programs{}}}
	for path, content := range files {
		if err := atomicfile.Write(onDisk(m, path), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// settle applies steps, of which there must be some before and none after.
func settle(t *testing.T, steps func() []concern.Step) {
	t.Helper()
	if len(steps()) == 0 {
		t.Fatal("there is nothing to do")
	}
	if err := concern.ApplySteps(t.Context(), steps()); err != nil {
		t.Fatal(err)
	}
	if left := steps(); len(left) > 0 {
		t.Fatalf("still to do: %s", left[0].Name)
	}
}

func TestOurHostsBlockComesAndGoes(t *testing.T) {
	const own = "127.0.0.1 localhost\n"
	m := machineWith(t, map[string]string{hostsFile: strings.TrimSpace(own)})
	for _, address := range []string{"192.0.2.1", "2001:db8::1"} {
		settle(t, func() []concern.Step { return m.Hosts(map[string][]netip.Addr{"api": {netip.MustParseAddr(address)}}) })
		if got := string(m.Disk.Content(hostsFile)); got != own+blockStart+address+" api\n"+blockEnd {
			t.Errorf("got %q", got)
		}
	}
	settle(t, func() []concern.Step { return m.Hosts(nil) })
	if got := string(m.Disk.Content(hostsFile)); got != own {
		t.Errorf("got %q", got)
	}
}

type unreadable struct{ machine.Files }

func (unreadable) ReadFile(string) ([]byte, error) { return nil, os.ErrPermission }

func TestAHostsFileThatCannotBeReadIsKept(t *testing.T) {
	const own = "127.0.0.1 localhost\n"
	m := machineWith(t, map[string]string{hostsFile: own})
	failing := m
	failing.Disk.Files = unreadable{m.Disk.Files}
	err := concern.ApplySteps(t.Context(), failing.Hosts(map[string][]netip.Addr{"api": {netip.MustParseAddr("192.0.2.1")}}))
	if got := string(m.Disk.Content(hostsFile)); got != own || !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestASysctlGoesBackToItsFirstValue(t *testing.T) {
	m := machineWith(t, map[string]string{"/proc/sys/vm/x": "1\n"})
	for _, wanted := range []map[string]string{{"vm.x": "2"}, {"vm.x": "3"}, nil} {
		settle(t, func() []concern.Step { return m.Sysctls(wanted) })
	}
	if got := string(m.Disk.Content("/proc/sys/vm/x")); got != "1\n" {
		t.Errorf("got %q", got)
	}
	if err := concern.ApplySteps(t.Context(), m.Sysctls(map[string]string{"vm.typo": "1"})); err == nil || m.exists("/proc/sys/vm/typo") {
		t.Errorf("a sysctl that does not exist gave %v", err)
	}
}

func TestOnlyModulesThatWeLoadedAreUnloaded(t *testing.T) {
	m := machineWith(t, map[string]string{"/sys/module/was_there/refcnt": "0"})
	loaded := map[string]bool{"was-there": true}
	m.Programs = programs{run: func(_ context.Context, _ string, args ...string) (string, error) {
		loaded[args[len(args)-1]] = len(args) == 1
		return "", nil
	}}
	settle(t, func() []concern.Step { return m.Modules([]string{"was-there", "ip_vs"}) })
	wasLoaded := loaded["ip_vs"]
	settle(t, func() []concern.Step { return m.Modules(nil) })
	if !wasLoaded || loaded["ip_vs"] || !loaded["was-there"] {
		t.Errorf("ip_vs was loaded: %v; now %v", wasLoaded, loaded)
	}
}

func TestStaticPodsLeaveOtherManifestsAlone(t *testing.T) {
	m := machineWith(t, map[string]string{paths.Manifests + "/etcd.yaml": "kubeadm's"})
	settle(t, func() []concern.Step { return m.StaticPods(map[string]string{"etcd": "ours"}) })
	settle(t, func() []concern.Step { return m.StaticPods(nil) })
	if got := m.Disk.Glob(paths.Manifests + "/*"); len(got) != 1 || string(m.Disk.Content(got[0])) != "kubeadm's" {
		t.Errorf("got %v", got)
	}
}

func TestTrustSurvivesAFailedUpdateAndANewImage(t *testing.T) {
	store := trustStores[2]
	m := machineWith(t, map[string]string{store.sign: ""})
	chain, _, err := cert.GenerateSelfSignedCertKey("a", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	broken := m.Programs
	working := func(context.Context, string, ...string) (string, error) {
		var bundle []byte
		for _, anchor := range m.Disk.Glob(store.anchors + "/*.crt") {
			bundle = append(bundle, m.Disk.Content(anchor)...)
		}
		return "", atomicfile.Write(onDisk(m, store.bundle), bundle, 0o644)
	}
	m.Programs = programs{run: working}
	trust := func() []concern.Step { return m.Trust([]string{string(chain)}) }
	settle(t, trust)
	if err := os.Remove(onDisk(m, store.bundle)); err != nil {
		t.Fatal(err)
	}
	settle(t, trust)
	if m.Programs = broken; concern.ApplySteps(t.Context(), m.Trust(nil)) == nil {
		t.Fatal("a failed update went unnoticed")
	}
	m.Programs = programs{run: working}
	settle(t, func() []concern.Step { return m.Trust(nil) })
	if len(m.Disk.Content(store.bundle)) > 0 {
		t.Error("the CA is still trusted")
	}
}

func TestRegistries(t *testing.T) {
	const dir = "/certs.d"
	m := machineWith(t, map[string]string{dir + "/own.example/hosts.toml": "the user's"})
	registries := map[string]domain.Registry{
		"docker.io":   {Mirrors: []string{"https://z.example/v2/hub", "http://a.example"}},
		"z.example":   {CA: "pem"},
		"own.example": {Insecure: true},
	}
	var overruled []string
	steps := func() (steps []concern.Step) {
		steps, overruled = m.Registries(dir, registries)
		return steps
	}
	settle(t, steps)
	text := string(m.Disk.Content(dir + "/docker.io/hosts.toml"))
	var file struct{ Host map[string]hostTable }
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	first := file.Host["https://z.example/v2/hub"]
	if !first.OverridePath || string(m.Disk.Content(first.CA)) != "pem" || strings.Index(text, "z.example") > strings.Index(text, "a.example") {
		t.Errorf("got\n%s", text)
	}
	if !slices.Equal(overruled, []string{dir + "/own.example/hosts.toml"}) {
		t.Errorf("overruled: %v", overruled)
	}
	registries = nil
	settle(t, steps)
	if got := m.Disk.Glob(filepath.Join(dir, "*", "*")); len(got) != 1 || string(m.Disk.Content(got[0])) != "the user's" {
		t.Errorf("left: %v", got)
	}
}

func TestOtherFirewall(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"":          {"/etc/ufw/ufw.conf": "# ENABLED=yes\nENABLED=no\n"},
		"ufw":       {"/etc/ufw/ufw.conf": "# ufw\nENABLED=yes\n"},
		"firewalld": {"/run/systemd/units/invocation:firewalld.service": ""},
	} {
		if got := machineWith(t, files).OtherFirewall(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func onDisk(m Machine, path ...string) string {
	return m.Disk.Files.(linux.Files).Root + filepath.Join(append([]string{"/"}, path...)...)
}

// programs has run answer for all of them. Without it there are none.
type programs struct {
	machine.Programs
	run func(ctx context.Context, name string, args ...string) (string, error)
}

func (p programs) Run(ctx context.Context, c command.Command) (string, error) {
	if p.run == nil {
		return "", errors.New("no such program")
	}
	return p.run(ctx, c.Name, c.Args...)
}

// Package kubelet runs the kubelet of the version that the node has been taken to, and keeps what another image needs to boot the node.
package kubelet

import (
	"context"
	"errors"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kubelet"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/utils/command"
)

// Actions.
const (
	StartKubelet api.Reason = "StartKubelet"
	MendKubelet  api.Reason = "MendKubelet"
)

type facts struct {
	*concern.Node `json:"-"`
	// Damaged are those of the kubelet's own files that it cannot start with.
	Damaged []string `json:",omitempty"`
}

// Concern keeps it running as it should.
var Concern = concern.Of[facts]{
	Name: "kubelet", Needs: concern.FilesWhole, Gives: concern.KubeletStarted,
	Observe: observe, Decide: facts.decide,
	Actions: engine.Actions[facts]{StartKubelet: facts.startKubelet, MendKubelet: facts.mend},
}

// DespiteClock starts the kubelet of a member whose clock holds up everything else.
var DespiteClock = concern.Of[facts]{
	Name: "kubelet despite the clock", Needs: concern.NotRestoring,
	Observe: func(_ context.Context, n *concern.Node) facts { return facts{Node: n} }, Decide: facts.despiteClock,
	Actions: engine.Actions[facts]{StartKubelet: facts.startKubelet},
}

func observe(ctx context.Context, n *concern.Node) facts {
	if n.Joined() {
		p, err := program(ctx, n.AsLaunched())
		if n.Kubelet = n.ObserveUnit(ctx, systemd.Kubelet, p, err); n.Kubelet.Error == "" {
			n.Kubelet.Error = concern.ErrorText(n.CheckKubelet(ctx))
		}
	}
	return facts{n, damagedFiles(n)}
}

func (n facts) decide(p *engine.Plan) {
	switch unit := n.Kubelet; {
	case len(n.Damaged) > 0:
		p.Stop(n.UnlessFutile(api.Act(MendKubelet, "Setting aside the kubelet's damaged files, which it makes anew: %s.", api.Some(n.Damaged)), paths.Kubelet))
	case n.Address.NoAddress() && unit.Wanted != machine.No:
		// One that runs keeps its address until there is another.
	case unit.Wanted == machine.No:
		p.Stop(api.Act(StartKubelet, "Starting the kubelet."))
	case unit.Outdated:
		p.Stop(api.Act(StartKubelet, "Restarting the kubelet with its new settings; pods keep running."))
	}
}

func (n facts) despiteClock(p *engine.Plan) {
	if n.ClockError != "" && n.Joined() && n.Kubelet.Wanted == machine.No {
		p.Add(api.Act(StartKubelet, "Starting the kubelet."))
	}
}

// choose finds the kubelet of the running version, or else the image's, so that the node can serve.
func choose(ctx context.Context, n *concern.Node) (path string, version domain.Version, err error) {
	if wanted := n.RunningVersion(); wanted.Compare(n.Version) != 0 {
		// A failed look must not start a newer kubelet, which may change its files for good.
		if n.Kept().Has(wanted) != machine.No {
			return n.Kept().Path(wanted), wanted, nil
		}
		for _, candidate := range n.OldFiles().Kubelets() {
			out, err := n.Programs.Run(ctx, command.Command{Name: candidate, Args: []string{"--version"}})
			if err == nil && strings.HasSuffix(strings.TrimSpace(out), " "+wanted.String()) {
				return candidate, wanted, nil
			}
		}
	}
	path, err = n.ImageKubelet()
	return path, n.Version, err
}

func program(ctx context.Context, n *concern.Node) (concern.Program, error) {
	path, version, err := choose(ctx, n)
	flags := []kubelet.Flag{
		{Name: "bootstrap-kubeconfig", Value: paths.BootstrapKubeconfig},
		{Name: "kubeconfig", Value: paths.KubeletKubeconfig},
		{Name: "config", Value: paths.KubeletConfig},
	}
	if n.Joined() && n.Found.NodeName != "" && !strings.EqualFold(n.Hostname, n.Found.NodeName) {
		// The kubelet's certificate is for one name, whatever DHCP now calls the machine.
		flags = append(flags, kubelet.Flag{Name: "hostname-override", Value: n.Found.NodeName})
	}
	if n.Address.Only.IsValid() {
		// Not in the fingerprint, so that a route that comes and goes restarts nothing. A flag of the user's comes later, and wins.
		flags = append(flags, kubelet.Flag{Name: "node-ip", Value: n.Address.Only.String()})
	}
	if n.Disk.Exists(ownResolver) == machine.Yes {
		flags = append(flags, kubelet.Flag{Name: "resolv-conf", Value: ownResolver})
	}
	users, unread := userFlags(n)
	flags = append(flags, users...)
	p := concern.Program{Name: "kubelet", Path: path, Env: n.Environ(), NodeIP: n.NodeIP()}
	if p.NodeIP != "" {
		flags = append(flags, kubelet.Flag{Name: "node-ip", Value: p.NodeIP})
	}
	for _, flag := range concern.KnownFlags(flags, version) {
		p.Args = append(p.Args, flag.String())
	}
	return p, errors.Join(err, unread)
}

func userFlags(n *concern.Node) ([]kubelet.Flag, error) {
	kubeadms, err := kubelet.ReadFlags(n.Disk, paths.KubeletFlags)
	return append(kubeadms, kubelet.ParseFlags(n.Programs.Getenv("KUBELET_EXTRA_ARGS"))...), err
}

func (n facts) startKubelet(ctx context.Context) error {
	if _, found := kubelet.ReadConfig(n.Disk, paths.KubeletConfig); !found {
		return errors.New(paths.KubeletConfig + " is missing or damaged; copy it from another node")
	}
	return n.EnsureUnit(ctx, systemd.Kubelet, n.Kubelet)
}

// Launch replaces this process with the kubelet. It returns only on failure.
// The kubelet must not depend on the service for what it needs first, so prepare is done here too.
func Launch(ctx context.Context, n *concern.Node, prepare ...concern.Work) error {
	switch {
	case n.State.HoldsKubelet():
		return errors.New("the kubelet is held while etcd's data is replaced; see `kairos-kubeadm status`")
	case n.EtcdDataLost():
		return errors.New("the kubelet is held, because etcd's data is gone; see `kairos-kubeadm status`")
	case n.Address.NoAddress():
		return errors.New("the kubelet waits for its address: " + n.Address.Missing)
	}
	for _, work := range append(prepare, dropOutdatedCheckpoints, provideResolver, provideManifests) {
		if err := work(ctx, n); err != nil {
			n.Log.Warn(err)
		}
	}
	p, err := program(ctx, n)
	if err != nil {
		return err
	}
	return n.Become(p)
}

// provideManifests is for a worker, whose kubelet would otherwise log an error every second. kubeadm leaves that directory to its packages.
func provideManifests(_ context.Context, n *concern.Node) error {
	return n.Disk.MakeDirs(paths.Manifests, 0o700)
}

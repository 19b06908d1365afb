// Package generate turns a list of machines into one cloud-config for each. It
// writes nothing unless all of them are valid as one cluster. It never changes the secrets, but
// for whom they are encrypted to, and replaces no file that it did not make for the same cluster.
package generate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/yamltree"
	"kairos-kubeadm/internal/workstation/inventory"
	"kairos-kubeadm/internal/workstation/vault"
)

// Options are the command's.
type Options struct {
	// Source is the file that the cluster was read from.
	Source           string
	Dir, SecretsPath string
	// Endpoint and Init, where given, win over the files.
	Endpoint domain.Endpoint
	Init     string
	// Version is the Kubernetes that the cloud-configs are checked for.
	Version domain.Version
	// Check has it write nothing.
	Check bool
	// Identity opens what is encrypted. It may be nil.
	Identity *vault.Identity

	// The rest are for what the sites of a fleet share, and may be nil. Credentials is from SharedCredentials,
	// and Prepare calls PrepareRepository. Claim refuses a CA that is another site's.
	Credentials func() (map[string]string, error)
	Prepare     func() (inventory.Findings, error)
	Claim       func(caHash string) error
}

// File is one machine's cloud-config.
type File struct {
	inventory.Machine
	Path string
	// Change is what happened on disk, or would. With Check, Differences are the keys of an update.
	Change      Change
	Differences []string
	// Config is what a node makes of it, or nil if it has problems.
	Config *domain.ClusterContext

	Text []byte
	// cloudConfig and sections are what Text was made from, with the places in the user's files.
	cloudConfig, sections *yamltree.Node
}

// Result is what a run came to. With Problems, nothing was written.
type Result struct {
	inventory.Findings
	Files      []File
	Endpoint   domain.Endpoint
	CAHash     string
	NewSecrets bool
	// SecretsFile is where they are. NewlyEncrypted says that secrets which were there have got other recipients, or would.
	SecretsFile    string
	NewlyEncrypted bool
}

type generator struct {
	Options
	Result
	cluster inventory.Cluster
	secrets Secrets
	// earlier has, by path, the cloud-configs of this cluster that are in the directory already.
	earlier map[string][]byte
	// credentials are those that have been filled in. withStandIns does without any that is not at hand.
	credentials  []credential
	withStandIns bool
}

// Run makes the cloud-configs of a cluster that was read without problems.
func Run(cluster inventory.Cluster, o Options) (Result, error) {
	g := newGenerator(cluster, o)
	err := g.run(g.findSecrets, g.checkPin, g.checkRecord, g.fillCredentials, g.readEarlier, g.chooseInit, g.chooseEndpoint, g.checkOwner, g.checkSettings, g.chooseBuiltins, g.compose, g.validate, g.write)
	return g.Result, err
}

// Validate checks what Run would make for a new cluster. It writes no file, and needs no secret.
func Validate(cluster inventory.Cluster, o Options) (Result, error) {
	g := newGenerator(cluster, o)
	g.withStandIns = true
	err := g.run(g.makeSecrets, g.fillCredentials, g.chooseInit, g.chooseEndpoint, g.checkSettings, g.chooseBuiltins, g.compose, g.validate)
	return g.Result, err
}

func newGenerator(cluster inventory.Cluster, o Options) *generator {
	cluster.Machines = slices.Clone(cluster.Machines)
	if o.Credentials == nil {
		o.Credentials = SharedCredentials(o.Source, o.Identity)
	}
	return &generator{Options: o, cluster: cluster}
}

func (g *generator) run(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil || len(g.Problems) > 0 {
			return err
		}
	}
	return nil
}

func (g *generator) makeSecrets() (err error) {
	g.secrets, err = newSecrets(time.Now(), g.cluster.Fleet != "")
	g.secrets.File = vault.New(g.SecretsPath, nil, g.cluster.Recipients)
	g.NewSecrets, g.secrets.Name, g.secrets.Source = true, g.cluster.Name, g.sourceFromSecrets()
	return err
}

func (g *generator) findSecrets() (err error) {
	g.secrets, err = ReadSecrets(g.SecretsPath, g.Identity)
	if errors.Is(err, fs.ErrNotExist) {
		err = g.makeSecrets()
	}
	if err != nil {
		return err
	}
	g.CAHash, g.SecretsPath, g.SecretsFile = g.secrets.caHash(), g.secrets.File.Path, g.secrets.File.Path
	if g.cluster.Fleet != "" && g.secrets.Name != "" && !strings.EqualFold(g.cluster.Name, g.secrets.Name) {
		return fmt.Errorf("%s belongs to the cluster %s; give the site that name, or change the name in that file too; if the file is a copy of another site's, restore this site's own", g.SecretsPath, g.secrets.Name)
	} else if g.cluster.Fleet == "" && g.cluster.Name != "" && g.secrets.Name != "" && g.cluster.Name != g.secrets.Name {
		return fmt.Errorf("%s belongs to the cluster %s, and not to %s; give each cluster its own --secrets, or change the name in that file too",
			g.SecretsPath, g.secrets.Name, g.cluster.Name)
	}
	return nil
}

// chooseInit keeps the role with the machine that had it first, however the list is reordered.
func (g *generator) chooseInit() error {
	machines, named := g.cluster.Machines, g.Init
	for i, m := range machines {
		if m.Role == domain.RoleInit {
			named, machines[i].Role = cmp.Or(named, m.Name), domain.RoleControlPlane
			if named != m.Name && g.NewSecrets {
				g.Warn(m.Position, "role", "--init gives the role init to "+named+", so a run without that flag will be refused", "write controlplane here")
			}
		}
	}
	founderIsListed := slices.ContainsFunc(machines, func(m inventory.Machine) bool { return m.Role.IsControlPlane() && m.Name == g.secrets.Init })
	name := cmp.Or(named, g.secrets.Init)
	if !founderIsListed {
		name = cmp.Or(named, g.lastSuccessor(), g.secrets.Init)
	}
	i := slices.IndexFunc(machines, func(m inventory.Machine) bool { return m.Role.IsControlPlane() && (name == "" || m.Name == name) })
	const notYetBuilt = "if no machine has been installed yet, change init in "
	switch {
	case i < 0 && named != "":
		return fmt.Errorf("--init names %s, which is not one of the control planes", named)
	case i < 0:
		return fmt.Errorf("%s, the init machine, is no longer among the control planes; if it is retired, name a successor with --init or role: init, "+
			"which will only ever join; "+notYetBuilt+"%s", name, g.SecretsPath)
	case g.NewSecrets:
		g.secrets.Init, g.secrets.InitAddress = machines[i].Name, machines[i].Host
	case name != g.secrets.Init && founderIsListed:
		return fmt.Errorf("%s is the init machine, and the role does not move to %s; "+notYetBuilt+"%s", g.secrets.Init, name, g.SecretsPath)
	}
	machines[i].Role = domain.RoleInit
	return nil
}

func (g *generator) founder() inventory.Machine {
	return g.cluster.Machines[slices.IndexFunc(g.cluster.Machines, func(m inventory.Machine) bool { return m.Role == domain.RoleInit })]
}

func (g *generator) chooseEndpoint() error {
	founder := g.founder()
	vip := g.ownSections(founder).Get("vip")
	floats := vip != nil && !isFalse(vip.Get("enabled"))
	named := cmp.Or(g.Options.Endpoint, g.cluster.Endpoint)
	if named.Host == "" && g.initHasMoved() && !g.wasWrittenAt(founder) {
		return fmt.Errorf("%s belongs to a cluster whose %s is at %s, and not at %s; give another cluster its own --secrets and --dir, "+
			"or, if the machine has moved, confirm the cluster with --endpoint %s", g.SecretsPath, founder.Name, g.secrets.InitAddress, founder.Host, g.secrets.Endpoint)
	}
	endpoint := cmp.Or(named, g.secrets.Endpoint)
	if endpoint.Host == "" {
		endpoint = domain.Endpoint{Host: founder.Host, Port: domain.DefaultAPIPort}
		if address, err := netip.ParseAddr(textAt(vip, "address")); err == nil && floats {
			endpoint.Host = address.String()
		}
	}
	if g.NewSecrets {
		g.secrets.Endpoint = endpoint
	} else if endpoint != g.secrets.Endpoint {
		return fmt.Errorf("%s belongs to the cluster at %s, and not at %s; give another cluster its own --secrets, "+
			"or, to move this one, change endpoint in that file too", g.SecretsPath, g.secrets.Endpoint, endpoint)
	}
	if own := g.cluster.Endpoint; own.Host != "" && own != endpoint && g.NewSecrets {
		g.Warn(yamltree.Position{File: g.Source}, "endpoint", "--endpoint overrules it, so a run without that flag will be refused", "write "+endpoint.String()+" in the file")
	}
	g.Result.Endpoint = endpoint
	for _, m := range g.cluster.Machines {
		switch {
		case m.Host != endpoint.Host && m.Name != endpoint.Host && (!floats || m.Host != textAt(vip, "address")):
		case floats:
			g.Refuse(vip.Position, "vip", "the floating address would be "+m.Name+"'s own", "set endpoint to a free address of the control planes' network")
		case len(g.controlPlanes()) > 1:
			g.Warn(m.Position, m.Name, "this machine is the endpoint, so the API is lost with it",
				"set the endpoint to a load balancer, or to a free address with vip under config")
		}
	}
	return nil
}

func (g *generator) controlPlanes() []inventory.Machine {
	return slices.DeleteFunc(slices.Clone(g.cluster.Machines), func(m inventory.Machine) bool { return !m.Role.IsControlPlane() })
}

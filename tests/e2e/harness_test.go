//go:build e2e

// Package e2e holds the cluster scenarios. Each boots real nodes in the lab and needs root.
package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/tests/lab"
)

const (
	current  = "1.34.3"
	previous = "1.33.4"

	// The pair is a test vector of the old provider's derivation.
	clusterToken   = "your-cluster-token-here"
	bootstrapToken = "79680b.8186618bb446ea38"

	firstNode = "192.0.2.11"

	// Limits are generous, because only a failing run reaches them.
	short = 3 * time.Minute
	long  = 10 * time.Minute
)

type role string

const (
	roleInit         role = "init"
	roleControlPlane role = "controlplane"
	roleWorker       role = "worker"
)

// cluster is a lab whose methods fail the test instead of returning errors.
type cluster struct {
	t        *testing.T
	ctx      context.Context
	lab      *lab.Lab
	endpoint string
	// admin, if set, is the way to the API that needs no shell on a node.
	admin *lab.API
}

type node struct {
	*lab.Node
	c    *cluster
	role role
}

// newCluster starts a lab whose nodes will find the API at the given host.
func newCluster(t *testing.T, endpoint string) *cluster {
	t.Helper()
	l, err := lab.Start(t.Context(), lab.Test, func(format string, args ...any) { fmt.Fprintf(t.Output(), format+"\n", args...) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		end := l.Close
		if t.Failed() {
			t.Log(l.Diagnose(context.Background()))
			if os.Getenv("LAB_KEEP") != "" {
				t.Log("the nodes keep running: enter one with `bin/lab exec test NODE`, remove them with `bin/lab clean test`")
				end = l.Keep
			}
		}
		if err := end(); err != nil {
			t.Error(err)
		}
	})
	return &cluster{t: t, ctx: t.Context(), lab: l, endpoint: endpoint}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// add returns a configured node that is still off.
func (c *cluster) add(name string, r role, version string) *node {
	c.t.Helper()
	machine, err := c.lab.AddNode(name, lab.Image{Kubernetes: version})
	c.must(err)
	n := &node{Node: machine, c: c, role: r}
	if r != roleWorker {
		c.must(c.lab.Balance(machine))
	}
	n.configure()
	return n
}

func cloudConfig(hostname string, r role, token, endpoint string) string {
	return fmt.Sprintf(`#cloud-config
hostname: %s
cluster:
  role: %s
  cluster_token: %s
  control_plane_host: %s
  config: |
    clusterConfiguration:
      networking: {podSubnet: 10.244.0.0/16}
`, hostname, r, token, endpoint)
}

// configure replaces the node's cloud-config with the usual one plus these sections of cluster.config.
func (n *node) configure(sections ...string) {
	n.c.t.Helper()
	n.c.must(n.Configure(cloudConfig(n.Name, n.role, clusterToken, n.c.endpoint), sections...))
}

func machines(nodes []*node) []*lab.Node {
	var all []*lab.Node
	for _, n := range nodes {
		all = append(all, n.Node)
	}
	return all
}

func (c *cluster) powerOn(nodes ...*node) {
	c.t.Helper()
	c.must(c.lab.PowerOn(c.ctx, machines(nodes)...))
}

func (c *cluster) reboot(nodes ...*node) {
	c.t.Helper()
	c.must(c.lab.Reboot(c.ctx, machines(nodes)...))
}

// swapImage reboots the nodes together into the product's image for a version.
func (c *cluster) swapImage(version string, nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		n.Image = lab.Image{Kubernetes: version}
	}
	c.reboot(nodes...)
}

func (c *cluster) wait(what string, limit time.Duration, check func() error) {
	c.t.Helper()
	if c.admin != nil {
		c.until(what, limit, check)
	} else {
		c.must(c.lab.Wait(c.ctx, what, limit, check))
	}
}

// until is wait without a look at each node's status, which takes a shell.
func (c *cluster) until(what string, limit time.Duration, check func() error) {
	c.t.Helper()
	c.lab.Logf("waiting until %s", what)
	if err := lab.Poll(c.ctx, limit, 2*time.Second, check); err != nil {
		c.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// cutPowerWhen cuts the node's power as soon as a shell condition holds in it.
func (n *node) cutPowerWhen(what, condition string) {
	n.c.t.Helper()
	// Looping inside the node catches moments that a poll from outside would miss.
	reached := make(chan error, 1)
	go func() {
		_, err := n.Run(n.c.ctx, "sh", "-c", "until "+condition+"; do sleep 0.1; done >/dev/null 2>&1")
		if err == nil {
			err = n.PowerCut(n.c.ctx)
		}
		reached <- err
	}()
	n.c.wait(what, long, func() error {
		select {
		case err := <-reached:
			if err != nil {
				return lab.Fatal(err)
			}
			return nil
		default:
			return fmt.Errorf("on %s this has not held: %s", n.Name, condition)
		}
	})
}

// try runs a shell script in the node and returns its trimmed output.
func (n *node) try(script string) (string, error) {
	out, err := n.Run(n.c.ctx, "sh", "-ec", script)
	return strings.TrimSpace(out), err
}

// sh is try for a script that has to succeed.
func (n *node) sh(script string) string {
	n.c.t.Helper()
	out, err := n.try(script)
	n.c.must(err)
	return out
}

// succeeds makes a condition to wait for out of a script.
func (n *node) succeeds(script string) func() error {
	return func() error {
		_, err := n.try(script)
		return err
	}
}

func (n *node) write(path, content string) {
	n.c.t.Helper()
	_, err := n.RunWithInput(n.c.ctx, content, "sh", "-ec", `mkdir -p "${1%/*}"; cat >"$1"`, "sh", path)
	n.c.must(err)
}

// cli runs kairos-kubeadm while the nodes' progress is logged, and returns all that it printed.
func (n *node) cli(args string) (string, error) {
	n.c.t.Helper()
	var out string
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		out, err = n.try("kairos-kubeadm " + args + " 2>&1")
	}()
	n.c.wait(fmt.Sprintf("`%s` returns on %s", args, n.Name), long, func() error {
		select {
		case <-done:
			return nil
		default:
			return fmt.Errorf("%s is still running", args)
		}
	})
	return out, err
}

func (n *node) mustCLI(args string) string {
	n.c.t.Helper()
	out, err := n.cli(args)
	n.c.must(err)
	return out
}

func (n *node) api() *lab.API {
	n.c.t.Helper()
	if n.c.admin != nil {
		return n.c.admin.At(n.Address.String())
	}
	api, err := n.API(n.c.ctx)
	n.c.must(err)
	return api
}

// journal returns the messages of this boot from a unit.
func (n *node) journal(unit string) string {
	n.c.t.Helper()
	return n.sh("journalctl --quiet -b -o cat -u " + unit)
}

func (c *cluster) equal(what string, got, want any) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("%s: got\n%v\nwant\n%v", what, got, want)
	}
}

func (c *cluster) contains(what, text string, wants ...string) {
	c.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			c.t.Fatalf("%s does not mention %q:\n%s", what, want, text)
		}
	}
}

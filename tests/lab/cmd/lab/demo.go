package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"

	"kairos-kubeadm/tests/lab"
)

const demoVersion = "1.34.3"

const (
	demoCluster   = "examples/generate/cluster.yaml"
	demoChart     = "examples/shop"
	demoChartFile = lab.Charts + "/shop-1.2.0.tgz"
	demoAddon     = "addons: {charts: {shop: {chart: /" + demoChartFile + ", namespace: shop, values: {greeting: Welcome to the demo}}}}"
)

// The lab gives these the addresses that demoCluster names, in this order.
var demoMachines = []string{"cp1", "cp2", "cp3", "worker1"}

const demoHelp = `
%s
From outside the cluster, http://%[4]s/ answers: %[5]s

The cluster keeps running. Its cloud-configs and secrets are in %[3]s. As root:

  bin/lab exec demo %[2]s kubectl get pods -A      run kubectl
  bin/lab exec demo %[2]s kairos-kubeadm status    ask a node what it is doing
  bin/lab exec demo %[2]s                          open a shell
  make demo-clean                                remove it all
`

func demo(ctx context.Context) error {
	l, err := lab.Start(ctx, lab.Demo, func(format string, args ...any) { fmt.Printf(format+"\n", args...) })
	if err != nil {
		return err
	}
	if err := bootDemo(ctx, l); err != nil {
		fmt.Fprintln(os.Stderr, l.Diagnose(ctx))
		return errors.Join(err, l.Close())
	}
	return l.Keep()
}

func bootDemo(ctx context.Context, l *lab.Lab) error {
	l.Logf("kairos-kubeadm generate %s", demoCluster)
	dir := l.Workstation()
	out, err := l.Operate(ctx, "generate", "--kubernetes-version", demoVersion, "--dir", dir, "--secrets", filepath.Join(dir, "secrets.yaml"), demoCluster)
	if err != nil {
		return err
	}
	fmt.Print(out)
	chart, err := lab.PackageChart(ctx, os.DirFS(demoChart))
	if err != nil {
		return err
	}
	boots := lab.Image{Kubernetes: demoVersion, NoCNI: true, Builtin: true, Helm: true, Files: fstest.MapFS{demoChartFile: {Data: chart}}}
	var nodes []*lab.Node
	for _, name := range demoMachines {
		n, err := addMachine(l, name, boots, filepath.Join(dir, name+".yaml"))
		if err != nil {
			return err
		}
		nodes = append(nodes, n)
	}
	if err := l.PowerOn(ctx, nodes...); err != nil {
		return err
	}
	if err := l.Wait(ctx, "all nodes are Ready", 15*time.Minute, func() error { return ready(ctx, nodes) }); err != nil {
		return err
	}
	return showShop(ctx, l, nodes[0])
}

// showShop asks for the application's page from outside the cluster.
func showShop(ctx context.Context, l *lab.Lab, admin *lab.Node) error {
	var address, page string
	if err := l.Wait(ctx, "the shop answers", 10*time.Minute, func() (err error) {
		if address, err = admin.Run(ctx, "kubectl", "-n", "shop", "get", "service", "shop", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}"); err == nil {
			page, err = l.Page(ctx, address)
		}
		return err
	}); err != nil {
		return err
	}
	tables, err := admin.Run(ctx, "sh", "-ec", "kubectl get nodes; echo; kubectl -n shop get pods,pvc,services")
	if err == nil {
		fmt.Printf(demoHelp, tables, admin.Name, l.Workstation(), address, page)
	}
	return err
}

func addMachine(l *lab.Lab, name string, boots lab.Image, path string) (*lab.Node, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	n, err := l.AddNode(name, boots)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(name, "worker") {
		return n, n.Configure(string(text))
	}
	return n, n.Configure(string(text), demoAddon)
}

func ready(ctx context.Context, nodes []*lab.Node) error {
	for _, n := range nodes {
		status, err := n.Status(ctx)
		if err != nil {
			return err
		}
		if status.State != lab.Converged {
			return fmt.Errorf("%s is %s", n.Name, status)
		}
	}
	api, err := nodes[0].API(ctx)
	if err != nil {
		return err
	}
	return api.NodesReady(ctx, nodes...)
}

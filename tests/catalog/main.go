// Command catalog writes the tables of internal/config/catalog anew, from the real programs and their Go modules.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab/kubebin"
)

const tablesDir = "internal/config/catalog/tables"

// release is one that is asked. module is the patch release whose Go module has what its programs do not show.
// Those without one are older than we support, and only show which names there once were.
type release struct{ programs, module string }

var releases = []release{
	{"1.18.8", ""}, {"1.20.3", ""}, {"1.21.2", ""}, {"1.22.4", ""}, {"1.23.6", ""}, {"1.24.3", ""}, {"1.25.3", ""},
	{"1.29.4", "1.29.6"}, {"1.30.3", "1.30.14"}, {"1.31.4", "1.31.14"}, {"1.32.3", "1.32.13"}, {"1.33.4", "1.33.13"},
	{"1.34.3", "1.34.3"}, {"1.35.4", "1.35.4"}, {"1.36.3", "1.36.3"}, {"1.37.2", "1.37.2"},
}

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	all := tables{}
	for _, r := range releases {
		fmt.Fprintln(os.Stderr, "Asking Kubernetes", r.programs)
		if err := r.ask(ctx, all); err != nil {
			return fmt.Errorf("%s: %w", r.programs, err)
		}
	}
	if err := askEtcd(ctx, all); err != nil {
		return err
	}
	for name, t := range all {
		if err := os.WriteFile(filepath.Join(tablesDir, name+".txt"), []byte(t.text()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (r release) ask(ctx context.Context, all tables) error {
	version, err := domain.ParseVersion(r.programs)
	if err != nil {
		return err
	}
	dir, err := kubebin.Dir(ctx, r.programs)
	if err != nil {
		return err
	}
	// A config can give kube-proxy gates, and no flags.
	helps := map[string]string{}
	if helps["kube-proxy"], err = say(ctx, filepath.Join(dir, "kube-proxy"), "--help"); err != nil {
		return err
	}
	columns := map[string]column{}
	for _, c := range components {
		columns[c.name] = all.of(c.name, version.Minor)
		if helps[c.name], err = c.ask(ctx, dir, columns[c.name]); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if err := askGates(ctx, r.module, helps, all.of("gates", version.Minor)); err != nil || r.module == "" {
		return err
	}
	if err := readSource(ctx, r.module, columns["kube-apiserver"], columns["kubelet"]); err != nil {
		return err
	}
	return askKubeadm(ctx, dir, version, all.of("kubeadm", version.Minor))
}

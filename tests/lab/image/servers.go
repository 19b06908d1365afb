package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
)

// server is a program built from its Go module, so that the lab needs no container registry.
type server struct {
	name    string
	module  string // with its version; empty if the standard library will do
	imports []string
	main    string // empty if the module is a program itself
}

var pause = server{
	name:    "pause",
	imports: []string{`"os"`, `"os/signal"`, `"syscall"`},
	main:    `stop := make(chan os.Signal, 1); signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT); <-stop`,
}

// coreDNS has only the plugins of kubeadm's Corefile, which shortens the build.
func coreDNS() server {
	const module = "github.com/coredns/coredns"
	imports := []string{`"` + module + `/coremain"`}
	for _, plugin := range strings.Fields("cache errors forward health kubernetes loadbalance loop metrics ready reload") {
		imports = append(imports, `_ "`+module+`/plugin/`+plugin+`"`)
	}
	return server{name: "coredns", module: module + "@v1.13.2", imports: imports, main: "coremain.Run()"}
}

var etcdReleases = map[string]string{"3.5.": "v3.5.24", "3.6.": "v3.6.5", "3.7.": "v3.7.0"}

// etcd returns a release of the minor version that kubeadm's image tag names.
func etcd(tag string) (server, error) {
	for minor, release := range etcdReleases {
		if strings.HasPrefix(tag, minor) {
			const module = "go.etcd.io/etcd/server/v3"
			imports := []string{`"os"`, `"` + module + `/etcdmain"`}
			return server{name: "etcd", module: module + "@" + release, imports: imports, main: "etcdmain.Main(os.Args)"}, nil
		}
	}
	return server{}, fmt.Errorf("the lab knows no etcd release for the tag %s", tag)
}

// restoreTools are what the published images restore a snapshot with: those of 3.5 cannot be relied on to have etcdutl.
var restoreTools = map[string]server{
	"3.5.": {name: "etcdctl", module: "go.etcd.io/etcd/etcdctl/v3@v3.5.12"},
	"3.6.": {name: "etcdutl", module: "go.etcd.io/etcd/etcdutl/v3@v3.6.5"},
	"3.7.": {name: "etcdutl", module: "go.etcd.io/etcd/etcdutl/v3@v3.7.1"},
}

// RestoreTool builds the program that restores snapshots in the etcd image with this tag.
func RestoreTool(ctx context.Context, tag string) (string, error) {
	for minor, tool := range restoreTools {
		if strings.HasPrefix(tag, minor) {
			return tool.build(ctx)
		}
	}
	return "", fmt.Errorf("the lab knows no restore tool for the etcd tag %s", tag)
}

// Etcd builds the server of the etcd image with this tag.
func Etcd(ctx context.Context, tag string) (string, error) {
	s, err := etcd(tag)
	if err != nil {
		return "", err
	}
	return s.build(ctx)
}

func (s server) build(ctx context.Context) (string, error) {
	source := fmt.Sprintf("package main\nimport (%s)\nfunc main() { %s }\n", strings.Join(s.imports, "; "), s.main)
	dir, err := cache.Dir(ctx, cache.Key(s.name, s.module, source), func(dir string) error {
		target := "."
		if s.main == "" {
			target, _, _ = strings.Cut(s.module, "@")
		} else if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(source), 0o644); err != nil {
			return err
		}
		steps := [][]string{{"mod", "init", "lab"}}
		if s.module != "" {
			steps = append(steps, []string{"get", s.module})
		}
		steps = append(steps, []string{"build", "-mod=mod", "-ldflags=-s -w", "-o", s.name, target})
		for _, args := range steps {
			if _, err := command.Go(ctx, dir, args...); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(dir, s.name), err
}

const crictlPackage = "sigs.k8s.io/cri-tools/cmd/crictl@v1.34.0"

// addCrictl serves kubeadm up to 1.30, which talks to containerd through it.
func addCrictl(ctx context.Context, layer string) error {
	dir, err := cache.Dir(ctx, cache.Key("crictl", crictlPackage), func(dir string) error {
		return goInstall(ctx, dir, "0", "-ldflags=-s -w", crictlPackage)
	})
	if err != nil {
		return err
	}
	return copyProgram(filepath.Join(dir, "crictl"), filepath.Join(layer, "usr/bin/crictl"))
}

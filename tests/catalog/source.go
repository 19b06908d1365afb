package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"kairos-kubeadm/tests/lab/command"
)

// readSource adds the names that no program lists, from a release's Go module.
func readSource(ctx context.Context, module string, apiServer, kubelet column) error {
	source, err := command.Download(ctx, os.TempDir(), "k8s.io/kubernetes@v"+module)
	if err != nil {
		return err
	}
	return errors.Join(
		readAPIs(filepath.Join(source.Dir, "pkg/apis"), apiServer),
		readOptions(filepath.Join(source.Dir, "pkg/kubelet/cm/cpumanager"), "cpu-option", kubelet),
		readOptions(filepath.Join(source.Dir, "pkg/kubelet/cm/topologymanager"), "topology-option", kubelet),
	)
}

var (
	groupName        = regexp.MustCompile(`GroupName = "(.*)"`)
	installedVersion = regexp.MustCompile(`"k8s.io/kubernetes/pkg/apis/\w+/(v\d\w*)"`)
)

// readAPIs finds the versions that each group installs, which are those that runtime-config may name.
func readAPIs(dir string, into column) error {
	installers, _ := filepath.Glob(filepath.Join(dir, "*/install/install.go")) // The pattern is sound.
	for _, installer := range installers {
		install, errInstall := os.ReadFile(installer)
		register, err := os.ReadFile(filepath.Join(installer, "../../register.go"))
		group, versions := groupName.FindSubmatch(register), installedVersion.FindAllSubmatch(install, -1)
		if group == nil || versions == nil {
			return errors.Join(errInstall, err, fmt.Errorf("%s names no group with versions", installer))
		}
		for _, version := range versions {
			into.add("api", fmt.Sprintf("%s/%s", group[1], version[1]), "")
		}
	}
	if len(installers) == 0 {
		return fmt.Errorf("%s has no groups", dir)
	}
	return nil
}

var (
	optionName  = regexp.MustCompile(`(\w+) +string = "([a-z-]+)"`)
	optionStage = regexp.MustCompile(`(alpha|beta)Options +=[^(]*\(([^)]*)\)`)
)

// readOptions finds a manager's policy options, each with the stage whose gate it needs.
func readOptions(dir, sort string, into column) error {
	source, err := os.ReadFile(filepath.Join(dir, "policy_options.go"))
	options, stages := optionName.FindAllStringSubmatch(string(source), -1), optionStage.FindAllStringSubmatch(string(source), -1)
	if options == nil || len(stages) != 2 {
		return errors.Join(err, fmt.Errorf("%s has no options in stages", dir))
	}
	for _, option := range options {
		into.add(sort, option[2], "")
		for _, stage := range stages {
			if strings.Contains(stage[2], "\t"+option[1]+",") {
				into.add(sort, option[2], stage[1])
			}
		}
	}
	return nil
}

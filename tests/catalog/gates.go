package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/lab/cache"
	"kairos-kubeadm/tests/lab/command"
	"kairos-kubeadm/tests/lab/kubebin"
)

// gateLister prints a release's gates as the table has them. A help leaves out those that are stable or deprecated.
const gateLister = `package main

import (
	"fmt"
	"slices"
	"strings"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	logs "k8s.io/component-base/logs/api/v1"
	metrics "k8s.io/component-base/metrics/features"
	manager "k8s.io/controller-manager/pkg/features"
	_ "k8s.io/kubernetes/pkg/features"
)

func main() {
	gates := utilfeature.DefaultMutableFeatureGate
	// The programs add these as they start. A gate that is there already gives an error.
	_, _, _ = logs.AddFeatureGates(gates), metrics.AddFeatureGates(gates), manager.SetupCurrentKubernetesSpecificFeatureGates(gates)
	var needs map[featuregate.Feature][]featuregate.Feature
	if newer, ok := gates.(interface {
		Dependencies() map[featuregate.Feature][]featuregate.Feature
	}); ok {
		needs = newer.Dependencies()
	}
	for name, spec := range gates.GetAll() {
		facts := []string{map[bool]string{true: "on", false: "off"}[spec.Default]}
		if spec.LockToDefault {
			facts = append(facts, "locked")
		}
		if stage := strings.ToLower(string(spec.PreRelease)); stage == "alpha" || stage == "beta" {
			facts = append(facts, stage)
		}
		slices.Sort(needs[name])
		for _, needed := range needs[name] {
			facts = append(facts, "+"+string(needed))
		}
		fmt.Println(name, strings.Join(facts, ","))
	}
}
`

var helpGate = regexp.MustCompile(`(\w+)=true\|false \((ALPHA|BETA) - default=(true|false)\)`)

// askGates fills the column that Kubernetes's programs share. Without a module it has only what their helps show.
func askGates(ctx context.Context, module string, helps map[string]string, into column) error {
	for _, help := range helps {
		addHelpGates(help, into)
	}
	if module == "" {
		return nil
	}
	dir, err := cache.Dir(ctx, cache.Key("gates-"+module, gateLister), func(dir string) error { return listGates(ctx, module, dir) })
	if err != nil {
		return err
	}
	listing, err := os.ReadFile(filepath.Join(dir, "gates"))
	for line := range strings.Lines(string(listing)) {
		name, facts, _ := strings.Cut(strings.TrimSpace(line), " ")
		into.add("gate", name, facts)
	}
	// A gate that one help shows and another does not is unknown to the latter's program.
	for _, name := range into.names("gate") {
		lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(helps)), func(program string) bool { return showsGate(helps[program], name) })
		if len(lacking) > 0 && len(lacking) < len(helps) {
			into.add("gate", name, into.latest("gate", name)+",-"+strings.Join(lacking, ",-"))
		}
	}
	return err
}

func showsGate(help, name string) bool {
	return slices.ContainsFunc([]string{" ", "\t", ":"}, func(before string) bool { return strings.Contains(help, before+name+"=true|false") })
}

func addHelpGates(help string, into column) {
	for _, gate := range helpGate.FindAllStringSubmatch(help, -1) {
		into.add("gate", gate[1], fmt.Sprintf("%s,%s", map[string]string{"true": "on", "false": "off"}[gate[3]], strings.ToLower(gate[2])))
	}
}

func listGates(ctx context.Context, module, dir string) error {
	version, err := domain.ParseVersion(module)
	if err != nil {
		return err
	}
	if err := kubebin.Require(ctx, version, dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(gateLister), 0o644); err != nil {
		return err
	}
	listing, err := command.Go(ctx, dir, "run", "-mod=mod", "-tags=selinux,notest,grpcnotrace", "-gcflags=all=-dwarf=false", ".")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "gates"), []byte(listing), 0o644)
}

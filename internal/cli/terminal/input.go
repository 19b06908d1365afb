package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/config"
	"kairos-kubeadm/internal/config/reading"
	"kairos-kubeadm/internal/driver/kubeadm"
	"kairos-kubeadm/internal/machine/linux"
)

// defaultKubernetes is checked for when nothing else names a version.
var defaultKubernetes = domain.Version{Major: 1, Minor: 34, Patch: 3}

// Input is a cloud-config named on the command line.
type Input struct {
	Name string
	Data []byte
}

// ReadInputs reads the files, where "-" is standard input.
func ReadInputs(names []string, stdin io.Reader) ([]Input, error) {
	var inputs []Input
	seen := map[string]bool{}
	for _, name := range names {
		if seen[filepath.Clean(name)] {
			return nil, WrongCall{Err: errors.New(name + " is named twice")}
		}
		seen[filepath.Clean(name)] = true
		in, err := readInput(name, stdin)
		if err != nil {
			return nil, WrongCall{Err: err}
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func readInput(name string, stdin io.Reader) (Input, error) {
	if name == "-" {
		data, err := reading.ReadLimited(stdin)
		return Input{"<stdin>", data}, err
	}
	file, err := os.Open(name)
	if err != nil {
		return Input{}, err
	}
	defer func() { _ = file.Close() }()
	data, err := reading.ReadLimited(file)
	return Input{name, data}, err
}

// Load reads the input as a new node would. A file that is named on purpose and
// has no `cluster:` block is a mistake, though at boot it is not.
func (in Input) Load(version domain.Version) config.Result {
	result := config.Load(in.Name, in.Data, config.Options{Version: version})
	if result.Cluster == nil && len(result.Problems) == 0 {
		result.Problems = []reading.Problem{{
			File: in.Name, Line: 1, Key: "cluster", Message: "the file has no cluster block",
			Fix: "add one at the top level, with cluster_token, control_plane_host and role",
		}}
	}
	return result
}

func CompleteYAMLFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

// versionFlag is the value of --kubernetes-version.
type versionFlag struct{ version domain.Version }

func KubernetesVersionFlag(command *cobra.Command) *versionFlag {
	flag := new(versionFlag)
	command.Flags().Var(flag, "kubernetes-version",
		"the image's Kubernetes (default: this machine's kubeadm, else the config's kubernetesVersion, else "+defaultKubernetes.String()+")")
	return flag
}

func (f *versionFlag) String() string {
	if f.version.IsZero() {
		return ""
	}
	return f.version.String()
}

func (*versionFlag) Type() string { return "version" }

func (f *versionFlag) Set(text string) (err error) {
	if f.version, err = domain.ParseVersion(text); err == nil && f.version.Major != 1 {
		return errors.New("not a release of Kubernetes 1")
	}
	return err
}

// Resolve picks the one version that all the inputs are checked for.
func (f *versionFlag) Resolve(command *cobra.Command, inputs []Input) domain.Version {
	if !f.version.IsZero() {
		return f.version
	}
	if local, err := kubeadm.Version(command.Context(), linux.Machine); err == nil {
		return local
	}
	var newest domain.Version
	for _, in := range inputs {
		if stated := in.Load(domain.Version{}).StatedVersion; newest.Before(stated) {
			newest = stated
		}
	}
	if newest.IsZero() {
		return defaultKubernetes
	}
	return newest
}

func PrintFindings(command *cobra.Command, problems, warnings []reading.Problem) {
	for _, warning := range warnings {
		command.PrintErrln("warning:", warning)
	}
	for _, problem := range problems {
		command.PrintErrln("error:", problem)
	}
}

// RefuseEmpty keeps an unset shell variable from standing for a flag's default.
func RefuseEmpty(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return WrongCall{Err: fmt.Errorf("--%s is empty", name)}
		}
	}
	return nil
}

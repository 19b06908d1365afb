// Package hubs has the commands that register clusters with a hub, and take them out.
package hubs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/config/hubaccess"
	"kairos-kubeadm/internal/driver/hub"
	"kairos-kubeadm/internal/driver/kube"
)

func Commands() []*cobra.Command {
	group := &cobra.Command{Use: "hub", Short: "Register clusters with a management cluster, or undo that"}
	group.AddCommand(hubJoinCommand(), hubLeaveCommand())
	return []*cobra.Command{group}
}

// hubFlags are those that join and leave share.
type hubFlags struct {
	kubeconfig, hubKubeconfig, hubContext string
	contexts                              []string
	timeout                               time.Duration
	registration                          domain.Registration
}

func (f *hubFlags) add(command *cobra.Command) {
	// An unset shell variable must not stand for whichever cluster is current.
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if slices.Contains(f.contexts, "") {
			return terminal.WrongCall{Err: errors.New("--context is empty")}
		}
		return terminal.RefuseEmpty(command, "kubeconfig", "hub-kubeconfig", "hub-context")
	}
	flags := command.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the clusters' kubeconfig (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringArrayVar(&f.contexts, "context", nil, "a cluster's context; repeat it for several (default the current one)")
	flags.StringVar(&f.hubKubeconfig, "hub-kubeconfig", "", "the hub's kubeconfig (default the clusters')")
	flags.StringVar(&f.hubContext, "hub-context", "", "the hub's context (default the current one of --hub-kubeconfig)")
	flags.StringVar(&f.registration.ArgoCDNamespace, "argocd-namespace", "", "the hub's namespace for the Argo CD cluster Secret")
	flags.StringVar(&f.registration.ProfileNamespace, "cluster-profile-namespace", "", "the hub's namespace for the ClusterProfile")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "how long each step waits for a server, its API groups and its RBAC")
}

func (f *hubFlags) hubGiven() bool { return f.hubKubeconfig != "" || f.hubContext != "" }

func (f *hubFlags) checkTimeout() error {
	if f.timeout <= 0 {
		return terminal.WrongCall{Err: errors.New("--timeout must be more than 0")}
	}
	return nil
}

// checkEntries is for the calls that name the entries themselves.
func (f *hubFlags) checkEntries() error {
	r := f.registration
	namespaces := domain.Distinct([]string{r.ArgoCDNamespace, r.ProfileNamespace})
	switch {
	case !f.hubGiven():
		return terminal.WrongCall{Err: errors.New("name the hub with --hub-context or --hub-kubeconfig")}
	case len(namespaces) == 0:
		return terminal.WrongCall{Err: errors.New("give --argocd-namespace, --cluster-profile-namespace or both")}
	case slices.ContainsFunc(namespaces, func(name string) bool { return !hubaccess.ValidNamespace(name) }):
		return terminal.WrongCall{Err: errors.New("a namespace's name has up to 63 lower-case letters, digits and -")}
	case r.Name != "" && !hubaccess.ValidName(r.Name):
		return terminal.WrongCall{Err: errors.New("--name: " + hubaccess.NameRule)}
	}
	return nil
}

func (f *hubFlags) openHub() (*kube.Client, error) {
	file := f.hubKubeconfig
	if file == "" {
		file = f.kubeconfig
	}
	opened, err := terminal.OpenContext(file, f.hubContext)
	if err != nil {
		return nil, fmt.Errorf("the hub: %w", err)
	}
	return opened.Client, nil
}

// eachContext goes on past a context that fails, and fails at the end.
func (f *hubFlags) eachContext(command *cobra.Command, hubAPI *kube.Client, work func(context.Context, hub.Link, terminal.KubeContext) error) (err error) {
	names := domain.Distinct(f.contexts)
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		member, failure := terminal.OpenContext(f.kubeconfig, name)
		prefix := ""
		if member.Name != "" {
			prefix = member.Name + ": "
		}
		if failure == nil {
			failure = work(command.Context(), hub.Link{Member: member.Client, Hub: hubAPI, Patience: f.timeout, Say: sayTo(command, prefix)}, member)
			member.Client.Close()
		}
		if failure != nil {
			command.PrintErrf("error: %s%v\n", prefix, failure)
			err = terminal.ExitError{Code: terminal.ExitFailure}
		}
	}
	return err
}

func sayTo(command *cobra.Command, prefix string) func(string, ...any) {
	return func(format string, args ...any) {
		_, _ = fmt.Fprintln(command.OutOrStdout(), prefix+fmt.Sprintf(format, args...))
	}
}

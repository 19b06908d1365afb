package onnode

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/agent"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/report/publish"
	"kairos-kubeadm/utils/retry"
)

type overviewReader func(context.Context) (publish.Overview, error)

// reader uses a member's own credentials unless a flag names others, and elsewhere the user's kubeconfig.
func (f statusFlags) reader(command *cobra.Command) (overviewReader, error) {
	named := f.site.Kubeconfig != "" || f.site.Context != ""
	if node := ThisNode(command); !named && needsNode() == nil && (node.IsMember() || node.HasUnfinishedWork()) {
		return node.Overview, nil
	}
	opened, err := terminal.OpenContext(f.site.Kubeconfig, f.site.Context)
	if err != nil && !named {
		return nil, fmt.Errorf("%w; give --kubeconfig, or run this as root on a control plane", err)
	}
	return func(ctx context.Context) (publish.Overview, error) {
		overview, err := publish.Read(ctx, opened.Client, nil)
		switch {
		case err == nil:
			return overview, nil
		case kube.Is(err, http.StatusUnauthorized, http.StatusForbidden):
			return overview, fmt.Errorf("%s may not list the nodes: %w; `kairos-kubeadm kubeconfig` issues a new certificate", opened.Name, err)
		case kube.Is(opened.Client.Check(ctx, "/readyz/etcd"), http.StatusInternalServerError, http.StatusServiceUnavailable):
			return overview, fmt.Errorf("the API server of %s answers, but its etcd does not, as when quorum is lost; `kairos-kubeadm status` on a control plane names the machines", opened.Name)
		}
		return overview, fmt.Errorf("cannot read the nodes of %s: %w; check the network, then `kairos-kubeadm status` on a control plane", opened.Name, err)
	}, err
}

func (f statusFlags) clusterStatus(command *cobra.Command) error {
	read, err := f.reader(command)
	if err != nil {
		return err
	}
	overview, err := read(command.Context())
	over := func() bool {
		return errors.Is(err, agent.ErrNotControlPlane) || err == nil && (overview.Passes(f.strict) || overview.Blocked())
	}
	if f.wait && !over() {
		_ = retry.Until(command.Context(), f.timeout, 2*time.Second, func(context.Context) error {
			// The limit must not cut the last look short, which is the one to print.
			if overview, err = read(command.Context()); !over() {
				return errors.New("not yet")
			}
			return nil
		})
	}
	switch {
	case err != nil:
	case f.output.JSON():
		err = terminal.WriteJSON(command.OutOrStdout(), overview)
	default:
		_, err = fmt.Fprint(command.OutOrStdout(), overview.Text())
	}
	if err == nil && !overview.Passes(f.strict) {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	return err
}

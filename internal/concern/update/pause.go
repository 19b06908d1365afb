package update

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/store"
	"kairos-kubeadm/utils/retry"
)

// wishLimit is how long a worker waits for a control plane to write its wish into the ledger.
const wishLimit = 2 * time.Minute

// Pause and Resume work beside the loop, which may be in the middle of a drain.
var (
	Pause  = pausing(api.PauseUpdates, true)
	Resume = pausing(api.ResumeUpdates, false)
)

func pausing(name api.Command, on bool) concern.Command {
	return concern.Command{
		Name: name,
		Fit: func(n *concern.Node, _ api.Request) error {
			if n.Config.Update == nil || !n.InService() {
				return errors.New("this machine takes no updates: it has no `update` section, or is in no cluster")
			}
			return nil
		},
		Check: func(ctx context.Context, n *concern.Node, r *engine.Request) error {
			r.Settle()
			changed, err := setPause(ctx, n, on)
			if err != nil {
				return fmt.Errorf("the site's updates are as they were: %w", err)
			}
			r.Result(api.Outcome{Changed: changed})
			return nil
		},
	}
}

func setPause(ctx context.Context, n *concern.Node, on bool) (changed bool, err error) {
	err = retry.Until(ctx, wishLimit, time.Second, func(ctx context.Context) error {
		now, err := readRollout(ctx, n)
		if err != nil || now.Pause.On == on {
			return err
		}
		changed = true
		wish := pause{On: on, Count: now.Pause.Count + 1}
		return n.WithOwnAPI(func(client *kube.Client) error {
			if !n.IsControlPlane() {
				err := client.Mark(ctx, n.Name(), map[string]any{reportKey: "true"}, map[string]any{pauseKey: encoded(wish)})
				return errors.Join(errors.New("no control plane has taken the wish up; give the command on one"), err)
			}
			page, err := openForWriting(ctx, client)
			if err != nil {
				return err
			}
			page.Value.Pause = pause{On: on, Count: page.Value.Pause.Count + 1}
			return page.Save(ctx)
		})
	})
	if changed && !n.IsControlPlane() {
		// So that a wish which has failed is not granted later.
		err = errors.Join(err, n.WithOwnAPI(func(client *kube.Client) error {
			return client.Mark(context.WithoutCancel(ctx), n.Name(), nil, map[string]any{pauseKey: nil})
		}))
	}
	return changed, err
}

func openForWriting(ctx context.Context, client *kube.Client) (*store.Page[rollout], error) {
	page, err := ledger.Open(ctx, client)
	if err == nil && !page.Exists() {
		err = client.LetNodesRead(ctx, ledger.Name)
	}
	return page, err
}

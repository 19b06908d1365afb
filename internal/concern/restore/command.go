package restore

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// Command verifies a backup and records the restore, which Concern finishes even across a reboot. Until then the node is as it was.
func (r *Room) Command() concern.Command {
	return concern.Command{
		Name: api.Restore, Interrupts: true, Action: BeginRestore, Message: "Preparing a restore.",
		Fit: func(n *concern.Node, _ api.Request) error { return r.byFile(n).checkFitForRestore() },
		Check: func(ctx context.Context, n *concern.Node, request *engine.Request) error {
			return r.byFile(n).check(ctx, request)
		},
		Run: func(ctx context.Context, n *concern.Node, request *engine.Request) error {
			return r.byFile(n).begin(ctx, request)
		},
	}
}

// byFile goes by the node's file even where the present cluster could not take it.
func (r *Room) byFile(n *concern.Node) *facts {
	n.Config = *cmp.Or(n.Desired.Cluster, &n.Config)
	r.FindAddress(n)
	r.JudgeClock(n)
	return &facts{n, r}
}

// staged is a backup that has passed its checks.
type staged struct {
	Restore *state.Restore
	Created time.Time
	// Advice is for the operator afterwards.
	Advice string
}

func (n *facts) check(ctx context.Context, request *engine.Request) (err error) {
	defer func() {
		if err != nil {
			n.dropUnusedRestores()
		}
	}()
	restore, preview, err := n.prepare(ctx, request.Request)
	if err != nil {
		return err
	}
	if rivals := strings.Join(n.rivals(ctx, preview.Manifest), ", and "); rivals != "" && !request.Force {
		return fmt.Errorf("%s, so a restore would leave two clusters. Reset or switch off the other control planes first, or add --force", rivals)
	} else if rivals != "" {
		preview.Warnings = append(preview.Warnings, rivals+"; they serve the old data until they see this node, or are reset")
	}
	if request.Say("%s", strings.TrimSpace(describeRestore(preview))); !request.Confirm(ctx, "The cluster loses every change since then.") {
		return errors.New("it was not confirmed; answer yes, or add --yes")
	}
	return request.Stage(staged{restore, preview.Manifest.Created, describeRejoining(preview)})
}

// prepare unpacks and verifies a backup.
func (n *facts) prepare(ctx context.Context, request api.Request) (*state.Restore, summary, error) {
	// Whatever no recorded restore needs is the remains of an interrupted or refused one, and holds keys.
	n.dropUnusedRestores()
	restore := &state.Restore{Stage: state.RestoreSetAside, Directory: filepath.Join(restoreWork, rand.Text()), Config: n.Config, Version: n.Version}
	preview, err := n.unpackBackup(ctx, request, restore.Directory)
	if err == nil {
		restore.ClusterID, restore.Endpoint = preview.Manifest.ClusterID, n.endpointFor(preview.Manifest)
		err = n.fitRestore(restore, &preview)
	}
	return restore, preview, err
}

func (n *facts) begin(ctx context.Context, request *engine.Request) error {
	var backup staged
	if err := json.Unmarshal(request.Staged, &backup); err != nil {
		return err
	}
	// A run of the service before this one may have got that far.
	if restore := backup.Restore; n.State.Restore == nil || n.State.Restore.Directory != restore.Directory {
		repair := api.Repaired{Reason: BeginRestore, Message: "A backup was restored on request.", Lost: "every write since " + api.Day(backup.Created)}
		if err := n.record(ctx, restore, time.Since(backup.Created), repair); err != nil {
			if !request.GoesOn(ctx) {
				n.dropUnusedRestores()
			}
			return err
		}
	}
	request.Result(api.Outcome{Changed: true, Text: backup.Advice})
	n.dropUnusedRestores()
	return n.Disk.Remove(paths.ResetHold)
}

func (n *facts) record(ctx context.Context, restore *state.Restore, age time.Duration, repair api.Repaired) error {
	if err := n.restoreSnapshot(ctx, restore, age); err != nil {
		return err
	}
	restore.Former, restore.GivenUp, restore.Lineage = n.Files().Layout, n.State.GivenUpBy(restore.ClusterID), n.State.LineageOf(restore.ClusterID)
	return n.Repair(repair, func() error {
		return n.Remember(func(stored *state.Node) {
			*stored = state.Node{Restore: restore, Archives: stored.Archives, Given: stored.Given, SandboxImage: stored.SandboxImage}
		})
	})
}

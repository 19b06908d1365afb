package rotation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/systemd"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/state"
)

// Actions.
const (
	WriteKeys   api.Reason = "WriteKeys"
	FinishStage api.Reason = "FinishStage"
)

// Waits.
const (
	RotationUnfinished api.Reason = "RotationUnfinished"
)

type facts struct {
	*concern.Node `json:"-"`
	record        record
	// Outdated are the files that are not as the stage has them, and Error says why that is not known.
	Outdated []string
	Error    string
	// Restarting says that a program may still run with the former ones.
	Restarting bool
	steps      []concern.Step
	bridged    []byte
}

// Concerns write the files first, before a pair that is half replaced is taken for a torn one. The room of the
// certificates restarts what reads them, in its turn. The stage is finished when the node is healthy again.
func Concerns() (write, advance concern.Rule) {
	var last facts
	write = concern.Of[facts]{
		Name: "new keys", Needs: concern.NotRestoring, Decide: facts.decideWriting, Actions: engine.Actions[facts]{WriteKeys: facts.write},
		Observe: func(_ context.Context, n *concern.Node) facts { last = observe(n); return last },
	}
	advance = concern.Of[facts]{
		Name: "rotation", Needs: concern.ClusterReadable, Gives: concern.KeysSettled, Decide: facts.decideStage, Actions: engine.Actions[facts]{FinishStage: facts.finishStage},
		Observe: func(context.Context, *concern.Node) facts { defer func() { last = facts{} }(); return last },
		Show: func(n facts, s *api.Status) {
			if id := n.record.Goal.ID; id != "" {
				s.Rotation = &api.RotationSummary{ID: id, Done: n.record.Done}
			}
		},
	}
	return write, advance
}

func observe(n *concern.Node) facts {
	stored, err := recordFile.Load(n.Disk)
	found := facts{Node: n, record: stored, Error: concern.ErrorText(err)}
	// A change would put its copies of the files back.
	if !n.InService() || n.State.Change != nil || err != nil {
		return found
	} else if !stored.open() {
		found.bridged = bridged(n)
		return found
	}
	s := surveyFiles(n, stored)
	if found.Error, found.Restarting = concern.ErrorText(s.err), n.Disk.Exists(paths.RestartOwed) != machine.No; s.err == nil {
		found.steps, found.Outdated = s.steps, concern.StepNames(s.steps)
	}
	return found
}

func (n facts) decideWriting(p *engine.Plan) {
	if len(n.Outdated) > 0 {
		p.Add(api.Act(WriteKeys, "Replacing the cluster's keys: writing the files of the stage %s.", n.record.stage()).With(n.Outdated))
	} else if n.bridged != nil {
		p.Add(api.Act(WriteKeys, "Having the API server trusted by pods that know only a former CA."))
	}
}

func (n facts) write(ctx context.Context) error {
	if n.bridged != nil {
		// It reads the file again by itself.
		return put(n.Node, n.Files().InPKI("apiserver.crt"), n.bridged)
	}
	// What runs keeps working with what it has, so the restart can wait for its turn.
	if err := n.OweRestart(n.Now.Add(pki.CALifetime)); err != nil {
		return err
	}
	for _, step := range n.steps {
		if err := step.Apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// decideStage keeps kubeadm from writing the node's files meanwhile, since it knows of one CA and one key.
func (n facts) decideStage(p *engine.Plan) {
	if n.Error != "" {
		p.Stop(api.Wait(RotationUnfinished, "The replacement of the cluster's keys cannot go on: %s.", n.Error))
		return
	} else if !n.record.open() {
		return
	}
	const unfinished = "The cluster's keys are being replaced. Upgrades, changed settings and new control planes wait until `kairos-kubeadm rotate` has run to its end."
	switch p.Hold(); {
	case len(n.Outdated) > 0 || n.Restarting || !p.Holds(concern.Healthy):
	case n.record.Done != n.record.stage():
		p.Add(api.Act(FinishStage, "Replacing the cluster's keys: finishing the stage %s.", n.record.stage()))
	case n.Version != n.State.Member.Version:
		p.Add(api.Wait(RotationUnfinished, unfinished))
	default:
		p.Note(unfinished)
	}
}

func (n facts) finishStage(ctx context.Context) error {
	stage := n.record.stage()
	// So that a stage is reported only once a power cut can no longer undo it.
	if err := n.syncFiles(); err != nil {
		return err
	}
	if stage == api.Refresh {
		if err := n.refreshKubelet(ctx); err != nil {
			return err
		}
	}
	if err := n.WithOwnAPI(func(client *kube.Client) error {
		// The proof that the cluster takes this node's credentials.
		if _, err := client.Node(ctx, n.Name()); err != nil || !n.IsControlPlane() {
			return err
		}
		return n.tellCluster(ctx, client, stage)
	}); err != nil {
		return err
	}
	if stage == api.Finish {
		if err := n.Disk.Remove(n.Files().SigningCA()); err != nil {
			return err
		}
	}
	// Before the old CA goes too, since a repair takes only a backup with one that the node has.
	if n.IsControlPlane() && (stage == api.Switch || stage == api.Finish) {
		if err := n.Remember(func(stored *state.Node) { stored.Member.BackupOwed = true }); err != nil {
			return err
		}
	}
	return change(ctx, n.Node, func(r *record) {
		if r.Goal.ID != n.record.Goal.ID {
			return
		} else if r.Done = stage; stage == api.Finish {
			*r = record{Goal: api.Rotation{ID: r.Goal.ID, Stage: stage}, Done: stage}
		}
	})
}

// syncFiles is for a service that was killed between a write and its sync.
func (n facts) syncFiles() (failures error) {
	for _, dir := range []string{n.Files().Layout.CertificatesDir, paths.Kubernetes, paths.KubeletPKI} {
		if n.Disk.Exists(dir) != machine.No {
			failures = errors.Join(failures, n.Disk.SyncTree(dir))
		}
	}
	return failures
}

// refreshKubelet has it ask for new tokens for its pods, and for a serving certificate, now that only the new keys sign.
func (n facts) refreshKubelet(ctx context.Context) error {
	const serving = paths.KubeletPKI + "/kubelet-server-current.pem"
	ca, newCA := n.record.Goal.CAs["ca"]
	if !newCA && !n.record.Goal.NewTokens {
		return nil
	}
	if former, err := n.Disk.ReadOptional(serving); err != nil {
		return err
	} else if newCA && former != nil && !pki.Issued(ca.Cert, former) {
		if err := n.Disk.Remove(serving); err != nil {
			return err
		}
	}
	if err := n.Units().Restart(ctx, systemd.Kubelet); err != nil {
		return err
	}
	return n.WaitForKubelet(ctx)
}

// tellCluster is done by every control plane, so that it does not depend on any one.
func (n facts) tellCluster(ctx context.Context, client *kube.Client, stage api.Stage) error {
	goal, newCA := n.record.Goal, n.record.Bridge != nil
	_, keyID, _ := pki.PublicKey(goal.ServiceAccountKey)
	for _, chore := range []struct {
		due  bool
		what string
		do   func() error
	}{
		{goal.OnlyOwnToken && n.FromFile, "revoke the other bootstrap tokens", func() error { return client.RevokeTokensBut(ctx, n.Config.Token.ID()) }},
		// A control plane that joined meanwhile would have the old keys, and whoever has those must not find the new.
		{goal.EncryptionKey != nil && stage != api.Finish, "delete the shared key for Secrets", func() error { return client.UnshareEncryptionKey(ctx) }},
		{goal.EncryptionKey != nil && stage == api.Finish, "share the key for Secrets", func() error { return client.ReplaceEncryptionKey(ctx, goal.EncryptionKey) }},
		{(newCA || goal.NewTokens) && stage != api.Finish, "delete the uploaded keys", func() error { return client.DeleteUploadedCertificates(ctx) }},
		{newCA, "publish the CA", func() error { return n.publishCA(ctx, client) }},
		{goal.NewTokens && stage == api.Refresh, "renew the tokens in Secrets", func() error { return client.RenewStoredTokens(ctx, keyID) }},
		{goal.EncryptionKey != nil && stage == api.Refresh, "encrypt the Secrets anew", func() error {
			n.Progress("Encrypting every Secret with the new key.")
			return client.RewriteSecrets(ctx)
		}},
		{newCA && stage == api.Finish, "take the old CAs from aggregated APIs", func() error { return client.ForgetClientCAs(ctx) }},
	} {
		if !chore.due {
			continue
		} else if err := chore.do(); err != nil {
			return fmt.Errorf("%s: %w", chore.what, err)
		}
	}
	return nil
}

// mostBridges is for as many rotations as a pod may outlast.
const mostBridges = 3

func (n facts) publishCA(ctx context.Context, client *kube.Client) error {
	own, err := n.Disk.ReadFile(n.Files().InPKI("ca.crt"))
	if err != nil {
		return err
	}
	if !slices.Contains(pki.Pins([]byte(n.Cluster.Record.Bridges)), pki.Pins(n.record.Bridge)[0]) {
		if err := concern.UpdateRecord(ctx, client, func(record *concern.Record) {
			bridges, earlier := n.record.Bridge, []byte(record.Bridges)
			for range mostBridges - 1 {
				var next []byte
				if next, earlier = pki.CutFirst(earlier); pki.Valid(next, time.Now()) {
					bridges = pki.Joined(bridges, next)
				}
			}
			record.Bridges = string(bridges)
		}); err != nil {
			return err
		}
	}
	return client.EditClusterInfo(ctx, func(entry *kube.Entry) { entry.CA = own })
}

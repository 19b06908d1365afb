// Package rotation takes a node through the stages in which a workstation replaces its cluster's keys. Each stage says
// what the node's files must be, so one that is interrupted, or undone by a repair, is simply done again.
package rotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/encryption"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/machine"
	"kairos-kubeadm/internal/store"
)

// record holds the new keys until the rotation is finished.
type record struct {
	Format int `json:"format"`
	// Goal has only the keys of which this node has a predecessor.
	Goal api.Rotation `json:"goal"`
	Done api.Stage    `json:"done,omitempty"`
	// FormerCA is the cluster's from before, and Bridge the new one as that has signed it.
	FormerCA []byte `json:"formerCA,omitempty"`
	Bridge   []byte `json:"bridge,omitempty"`
}

var recordFile = store.File[record]{
	Path: paths.Rotation, Format: 1, FormatOf: func(r *record) *int { return &r.Format }, Mending: "delete it, and run `kairos-kubeadm rotate` again",
}

func (r record) open() bool { return r.Goal.ID != "" && r.Done != api.Finish }

// stage is the one that the files must be at. A node that has been set back passes through each again.
func (r record) stage() api.Stage {
	if r.Done.Reached(r.Goal.Stage) {
		return r.Done
	}
	return api.Stages[slices.Index(api.Stages, r.Done)+1]
}

// change keeps a request and the loop from undoing each other's.
func change(ctx context.Context, n *concern.Node, apply func(*record)) error {
	release, err := n.Disk.AwaitLock(ctx, paths.Run+"/rotation.lock")
	if err != nil {
		return err
	}
	defer release()
	return recordFile.Update(n.Disk, apply)
}

// UnderWay is an error while a rotation is.
func UnderWay(n *concern.Node) error {
	stored, err := recordFile.Load(n.Disk)
	if stored.open() {
		return errors.New("the cluster's keys are being replaced; first finish that with `kairos-kubeadm rotate`")
	}
	return err
}

// Forget is for a node that leaves its cluster.
func Forget(n *concern.Node) error {
	return errors.Join(n.Disk.Remove(paths.Rotation), n.Disk.Remove(n.Files().SigningCA()))
}

// Rewind is for a node whose data and keys are replaced by older ones.
func Rewind(ctx context.Context, n *concern.Node) error {
	if stored, err := recordFile.Load(n.Disk); err != nil || !stored.open() {
		return err
	}
	return change(ctx, n, func(r *record) { r.Done = "" })
}

// Command only records how far the node is to go.
var Command = concern.Command{Name: api.Rotate, Check: func(ctx context.Context, n *concern.Node, r *engine.Request) error {
	r.Settle()
	stored, err := recordFile.Load(n.Disk)
	switch asked := r.Rotation; {
	case err != nil:
		return err
	case asked == nil || asked.ID == "" || !slices.Contains(api.Stages, asked.Stage):
		return errors.New("this machine's release does not know that stage of a rotation")
	case !n.InService() || n.State.Change != nil:
		return errors.New("the node is joining, leaving or being changed; see `kairos-kubeadm status`")
	case asked.ForWorker && n.IsControlPlane():
		return errors.New("this is a control plane, and its Node lacks the label " + kube.ControlPlaneLabel + "; add that")
	case stored.Goal.ID == asked.ID && stored.Goal.Stage.Reached(asked.Stage):
		return nil
	case stored.Goal.ID == asked.ID:
		return change(ctx, n, func(r *record) { r.Goal.Stage = asked.Stage })
	case asked.Stage != api.Trust:
		return errors.New("the node has not begun this rotation")
	}
	begun, err := begin(n, *r.Rotation)
	if err != nil {
		return err
	} else if stored.open() && !covers(begun.Goal, stored.Goal) {
		return errors.New("an earlier rotation is unfinished; finish it, or replace all that it was to replace, as `kairos-kubeadm rotate --all` does")
	} else if r.DryRun {
		return nil
	}
	return change(ctx, n, func(r *record) { *r = begun })
}}

// begin checks new keys against the node, before anything is changed.
func begin(n *concern.Node, goal api.Rotation) (r record, err error) {
	files := n.Files()
	goal.CAs = maps.Clone(goal.CAs)
	maps.DeleteFunc(goal.CAs, func(name string, _ pki.Pair) bool {
		external := name == "etcd/ca" && n.Found.EtcdPod == machine.No
		return external || !slices.Contains(concern.Authorities, name) || name != "ca" && !n.IsControlPlane()
	})
	for name, ca := range goal.CAs {
		if !pki.Valid(ca.Cert, n.Now) {
			return r, fmt.Errorf("by this machine's clock, which says %s, the new CA is not valid; set the clock that is wrong", api.Day(n.Now))
		} else if _, err := files.Signer(name); n.IsControlPlane() && (err != nil || len(ca.Key) == 0) {
			return r, fmt.Errorf("%s.key is not here, as with an external CA, which only its keeper can replace; leave out --ca", name)
		}
	}
	if ca, replaced := goal.CAs["ca"]; replaced {
		if !pki.Issued(ca.Cert, goal.Kubelet.Cert) || pki.Subject(goal.Kubelet.Cert).CommonName != "system:node:"+n.Name() {
			return r, errors.New("the rotation has no certificate for this node's kubelet")
		}
		if r.FormerCA, err = n.Disk.ReadFile(files.InPKI("ca.crt")); n.IsControlPlane() {
			former, errCA := files.CA()
			r.Bridge, err = pki.Bridge(former, ca.Cert)
			err = cmp.Or(errCA, err)
		}
	}
	config, errConfig := n.Disk.ReadOptional(domain.EncryptionConfig)
	if config == nil || !n.IsControlPlane() {
		goal.EncryptionKey = nil
	} else if goal.EncryptionKey != nil && encryption.WithKeys(config, encryption.Keys(config)) == nil {
		return r, errors.New(domain.EncryptionConfig + " has been edited, so its key is yours to replace; leave out --encryption-key")
	}
	if !n.IsControlPlane() {
		goal.ServiceAccountKey = nil
	} else if _, _, errKey := pki.PublicKey(goal.ServiceAccountKey); goal.NewTokens && errKey != nil {
		return r, errors.New("the rotation has no service-account key for this control plane")
	}
	r.Goal = goal
	return r, errors.Join(err, errConfig)
}

// covers reports whether a rotation leaves nothing of an earlier one half done.
func covers(later, earlier api.Rotation) bool {
	return len(later.CAs) >= len(earlier.CAs) && (later.NewTokens || !earlier.NewTokens) && (later.EncryptionKey != nil || earlier.EncryptionKey == nil)
}

package rotate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/base/pki"
	"kairos-kubeadm/internal/workstation/generate"
	"kairos-kubeadm/internal/workstation/remote"
	"kairos-kubeadm/internal/workstation/vault"
	"kairos-kubeadm/utils/atomicfile"
)

// Options are the command's.
type Options struct {
	SecretsPath, Dir string
	Identity         *vault.Identity
	// Gone are the machines that will not come back.
	Gone []string
	// Site is the way to the machines for whoever has these CAs.
	Site func(cas []pki.Pair) (*remote.Site, error)
	// Say has no machine for a line about the whole.
	Say func(machine, line string)
}

// Result is what a finished rotation has come to.
type Result struct {
	Replaced Parts    `json:"replaced"`
	CAHash   string   `json:"caHash"`
	Machines []string `json:"machines"`
	// Backups are the new ones, each as machine:path. FormerSecrets is the copy of the secrets file that opens older ones.
	Backups       []string `json:"backups"`
	FormerSecrets string   `json:"formerSecrets"`
}

type run struct {
	*Rotation
	Options
	site        *remote.Site
	secretsFile vault.File
}

var stageNews = map[api.Stage]string{
	api.Trust:   "Having every machine accept the new keys beside the old.",
	api.Switch:  "Having every machine use the new keys.",
	api.Refresh: "Replacing what the old keys have signed or encrypted.",
	api.Drop:    "Having every machine refuse the old keys.",
	api.Finish:  "Publishing the new keys for machines that join.",
}

// Run goes on from wherever an earlier run has stopped.
func (rotation *Rotation) Run(ctx context.Context, o Options) (result Result, err error) {
	o.SecretsPath = vault.Find(o.SecretsPath)
	r := &run{Rotation: rotation, Options: o}
	result = Result{Replaced: r.Parts, Backups: []string{}, FormerSecrets: o.SecretsPath + ".before-" + r.ID}
	if err := r.prepare(ctx, result.FormerSecrets); err != nil {
		return result, err
	}
	if r.Parts.JoinSecrets && !r.Joined {
		if err := r.replaceJoinSecrets(ctx); err != nil {
			return result, err
		}
	}
	for i, stage := range api.Stages {
		if r.Done.Reached(stage) {
			continue
		}
		r.Say("", fmt.Sprintf("Stage %d of %d: %s", i+1, len(api.Stages), stageNews[stage]))
		if err := r.takeAllTo(ctx, stage); err != nil {
			return result, err
		}
	}
	return result, r.end(ctx, &result)
}

// prepare changes no key until every machine answers, and would take its part.
func (r *run) prepare(ctx context.Context, formerSecrets string) error {
	if err := r.connect(); err != nil {
		return err
	} else if _, err := r.site.Find(ctx); err != nil {
		return err
	} else if err := r.removeGone(ctx); err != nil {
		return err
	}
	if _, err := os.Lstat(PathFor(r.SecretsPath)); err == nil {
		return nil
	}
	r.Say("", "Checking that every machine would take the new keys.")
	if err := r.each(ctx, func(node *remote.Node) error {
		beginning, err := r.beginning(node.Machine)
		if err == nil {
			_, err = r.insist(ctx, node, api.Request{Command: api.Rotate, Rotation: &beginning, DryRun: true})
		}
		if err == nil && (r.Parts.JoinSecrets || r.Parts.CAs) {
			_, err = r.insist(ctx, node, api.Request{Command: api.StoreConfig, Secrets: new(r.fileSecrets(node.ControlPlane, false)), DryRun: true})
		}
		return err
	}); err != nil {
		return fmt.Errorf("no key was replaced: %w", err)
	}
	if _, err := os.Lstat(formerSecrets); errors.Is(err, fs.ErrNotExist) {
		data, err := os.ReadFile(r.SecretsPath)
		if err == nil {
			err = atomicfile.Write(formerSecrets, data, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return r.save()
}

func (r *run) connect() error {
	secrets, err := generate.ReadSecrets(r.SecretsPath, r.Identity)
	if err == nil {
		// Before any key is replaced.
		r.secretsFile, err = secrets.File, secrets.File.CheckWrite(r.Identity)
	}
	if err == nil {
		r.site, err = r.Site(r.Authorities(secrets))
	}
	return err
}

// machines waits for the cluster's own list, since a machine that is left out is locked out.
func (r *run) machines(ctx context.Context) ([]api.Machine, error) {
	for said := false; ; said = true {
		roster, err := r.site.Find(ctx)
		if err == nil && !roster.Stale {
			return roster.Machines, nil
		} else if remote.IsRefusal(err) {
			return nil, err
		} else if !said {
			r.Say("", "Waiting for the Kubernetes API, which lists the machines. If it has lost its quorum for good, as with one of two control planes gone, "+
				"stop this, run `kairos-kubeadm recover --node` on one that is left, and run this again.")
		}
		if !remote.Pause(ctx) {
			return nil, context.Cause(ctx)
		}
	}
}

func (r *run) removeGone(ctx context.Context) error {
	for _, name := range r.Gone {
		machines, err := r.machines(ctx)
		if err != nil {
			return err
		} else if !slices.ContainsFunc(machines, func(m api.Machine) bool { return m.Name == name }) {
			r.Say(name, "The cluster does not list it.")
			continue
		}
		err = errors.New("no other control plane is left")
		for _, m := range machines {
			if m.ControlPlane && !slices.Contains(r.Gone, m.Name) && err != nil && !remote.IsRefusal(err) {
				_, err = r.site.Node(m).Submit(ctx, api.Request{Command: api.RemoveNode, Subject: name, Yes: true}, remote.Quiet(r.of(m.Name)))
			}
		}
		if err != nil {
			return fmt.Errorf("remove %s: %w", name, err)
		}
	}
	return nil
}

func (r *run) of(machine string) func(string) { return func(line string) { r.Say(machine, line) } }

func (r *run) watch(ctx context.Context, node *remote.Node, done func(api.Status) (bool, error)) error {
	return node.Watch(ctx, r.of(node.Name), "Waiting for it. If it will not come back, stop this and run it again with --gone "+node.Name+".", done)
}

// each does work on one control plane after the other, then on the workers, and then on any machine that has joined meanwhile.
func (r *run) each(ctx context.Context, work func(*remote.Node) error) error {
	for done := map[string]bool{}; ; {
		machines, err := r.machines(ctx)
		if machines = slices.DeleteFunc(machines, func(m api.Machine) bool { return done[m.Name] }); err != nil || len(machines) == 0 {
			return err
		}
		var mu sync.Mutex
		one := func(_ int, m api.Machine) {
			failure := work(r.site.Node(m).ForSecrets())
			mu.Lock()
			defer mu.Unlock()
			if done[m.Name] = true; failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", m.Name, failure))
			}
		}
		for ; err == nil && len(machines) > 0 && machines[0].ControlPlane; machines = machines[1:] {
			one(0, machines[0])
		}
		if err == nil {
			remote.Each(machines, one)
		}
		if err != nil {
			return err
		}
	}
}

// insist submits a request that can be repeated, when the node is between actions, until it has an outcome.
func (r *run) insist(ctx context.Context, node *remote.Node, request api.Request) (outcome api.Outcome, err error) {
	err = r.watch(ctx, node, func(status api.Status) (bool, error) {
		if status.Kind == api.KindAct || status.Reason == api.Starting {
			return false, nil
		}
		var err error
		if outcome, err = node.Submit(ctx, request, remote.Quiet(r.of(node.Name))); remote.IsRefusal(err) && !outcome.Forgotten {
			return true, err
		}
		return err == nil, nil
	})
	return outcome, err
}

func (r *run) store(ctx context.Context, node *remote.Node, secrets domain.FileSecrets) error {
	_, err := r.insist(ctx, node, api.Request{Command: api.StoreConfig, Secrets: &secrets})
	return err
}

// awaitPublished is for a control plane whose file has the secrets that machines are to join with.
func (r *run) awaitPublished(ctx context.Context, node *remote.Node) error {
	return r.watch(ctx, node, func(status api.Status) (bool, error) {
		return !node.ControlPlane || status.Kind != api.KindAct && status.Conditions.Of(api.JoinSecrets).Health == api.Good, nil
	})
}

// replaceJoinSecrets comes first, so that the old ones fetch nothing that the new keys have signed.
func (r *run) replaceJoinSecrets(ctx context.Context) error {
	r.Say("", "Replacing the join secrets.")
	if err := r.each(ctx, func(node *remote.Node) error {
		if err := r.store(ctx, node, r.fileSecrets(node.ControlPlane, false)); err != nil {
			return err
		}
		// One in an abandoned rotation publishes nothing until this one has ended.
		if status, err := node.Status(ctx); err == nil && status.Rotation != nil && status.Rotation.Done != api.Finish {
			return nil
		}
		return r.awaitPublished(ctx, node)
	}); err != nil {
		return err
	} else if err := generate.Rotated(r.SecretsPath, r.Dir, r.Identity, r.fileSecrets(true, false)); err != nil {
		return err
	}
	r.Joined = true
	return r.save()
}

var errForgotten = errors.New("the machine has joined anew")

func (r *run) takeAllTo(ctx context.Context, stage api.Stage) error {
	if stage == api.Switch && r.Parts.CAs {
		// Should the rotation's own file be lost, another rotation must still know the machines that have switched.
		if err := generate.Expect(r.SecretsPath, r.Identity, r.CAs["ca"].Cert); err != nil {
			return err
		}
	}
	err := r.each(ctx, func(node *remote.Node) error {
		for {
			if err := r.takeTo(ctx, node, stage); !errors.Is(err, errForgotten) {
				return err
			}
		}
	})
	if err == nil && stage == api.Switch {
		// From here on, only a kubeconfig of the new CA works.
		err = generate.Rotated(r.SecretsPath, r.Dir, r.Identity, r.fileSecrets(true, true))
	}
	if err != nil {
		return err
	}
	r.Done = stage
	if err := r.save(); err != nil || stage != api.Switch {
		return err
	}
	return r.connect()
}

func (r *run) takeTo(ctx context.Context, node *remote.Node, stage api.Stage) error {
	beginning, err := r.beginning(node.Machine)
	if err != nil {
		return err
	}
	reach := func(goal api.Rotation) error {
		if _, err := r.insist(ctx, node, api.Request{Command: api.Rotate, Rotation: &goal}); err != nil {
			return err
		}
		var seen bool
		return r.watch(ctx, node, func(status api.Status) (bool, error) {
			if status.Rotation != nil && status.Rotation.ID == r.ID {
				seen = true
				return status.Rotation.Done.Reached(goal.Stage), nil
			} else if seen && status.Kind == api.KindConverged {
				return true, errForgotten
			}
			return false, nil
		})
	}
	var isNew bool
	if err := r.watch(ctx, node, func(status api.Status) (bool, error) {
		isNew = status.Rotation == nil || status.Rotation.ID != r.ID
		return status.Node != "", nil
	}); err != nil {
		return err
	}
	if isNew {
		err = reach(beginning)
	}
	if err == nil && r.Parts.CAs && (stage == api.Refresh || isNew && stage.Reached(api.Refresh)) {
		err = r.store(ctx, node, r.fileSecrets(node.ControlPlane, true))
	}
	if err != nil {
		return err
	}
	return reach(api.Rotation{ID: r.ID, Stage: stage})
}

// end takes backups that have the new keys.
func (r *run) end(ctx context.Context, result *Result) error {
	r.Say("", "Taking new backups.")
	var mu sync.Mutex
	if err := r.each(ctx, func(node *remote.Node) error {
		mu.Lock()
		result.Machines = append(result.Machines, node.Name)
		mu.Unlock()
		if err := r.awaitPublished(ctx, node); err != nil || !node.ControlPlane {
			return err
		} else if status, err := node.Status(ctx); err == nil && status.Node != "" && status.Backup == nil {
			r.Say(node.Name, "Its etcd is external; back that up where it runs.")
			return nil
		}
		taken, err := r.insist(ctx, node, api.Request{Command: api.CreateBackup})
		if taken.Text == "" {
			return err
		} else if result.Backups = append(result.Backups, node.Name+":"+taken.Text); err != nil {
			// The node goes on trying to copy it.
			r.Say(node.Name, "warning: "+err.Error())
		}
		return nil
	}); err != nil {
		return err
	}
	secrets, err := generate.ReadSecrets(r.SecretsPath, r.Identity)
	if err != nil {
		return err
	}
	result.CAHash = pki.Pins(secrets.CA.Cert)[0]
	slices.Sort(result.Machines)
	return atomicfile.Remove(PathFor(r.SecretsPath))
}

// Package hub keeps the cluster registered with its fleet's management cluster.
package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/driver/hub"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
)

// Actions.
const (
	RecordHubSettings api.Reason = "RecordHubSettings"
	RegisterWithHub   api.Reason = "RegisterWithHub"
	RenewHubToken     api.Reason = "RenewHubToken"
	LeaveHub          api.Reason = "LeaveHub"
)

// Blocks.
const (
	HubNameTaken api.Reason = "HubNameTaken"
)

const (
	patience = 15 * time.Second
	// moment is how long the loop stays for a first attempt, so that `apply` can show what a hub nearby has said.
	moment = 2 * time.Second
	// checkInterval is how often a registered cluster looks for entries that were lost or altered.
	checkInterval = time.Hour
	// breather keeps control planes that refuse each other's tokens, as with a wrong clock, from writing without a pause.
	breather = 20 * time.Second
)

var backoff = engine.Backoff{First: 10 * time.Second, Longest: 10 * time.Minute}

type facts struct {
	*concern.Node `json:"-"`
	Hub           Registration
}

// Concern is the room's.
var Concern = concern.Of[facts]{
	Name: "hub", Needs: concern.ClusterReadable,
	Observe: observe, Decide: facts.decide,
	Show: func(n facts, s *api.Status) { s.Hub = n.Hub.Summary() },
	Actions: engine.Actions[facts]{
		RecordHubSettings: facts.recordHubSettings, RegisterWithHub: facts.registerWithHub, RenewHubToken: facts.registerWithHub, LeaveHub: facts.leaveHub,
	},
}

// observe asks only this cluster.
func observe(ctx context.Context, node *concern.Node) facts {
	n := facts{Node: node}
	if n.Admin() == nil {
		return n
	}
	// Before the rest, so that the record is no older than the attempt.
	running := n.task().Look().Running
	if err := n.read(ctx, n.Admin()); err != nil {
		return facts{node, Registration{Error: err.Error()}}
	}
	if work := n.task().Look(); work.Goal == n.goal() {
		n.Hub.Work, n.Hub.Checked = work, work.Failures == 0 && work.Within(work.Goal, checkInterval)
		n.Hub.JustChecked = n.Hub.Checked && work.Within(work.Goal, breather)
	}
	n.Hub.Work.Running = running
	return n
}

func (n facts) task() engine.Task { return n.Task("hub", n.goal(), backoff) }

// rejoin is the command that lets the nodes register again after `hub leave`.
const rejoin = "kubectl -n kube-system annotate configmap kairos-kubeadm-hub kairos-kubeadm.io/left-"

// Registration is what a control plane knows of the cluster's registration.
type Registration struct {
	// Error says why the rest is not known.
	Error  string
	Record hub.Record
	// File is nil without a `hub` section.
	File *hub.File
	// Account says that the hub's service account has outlasted `hub leave`.
	Account bool
	Work    engine.Work
	// Checked says that the last attempt succeeded, not long ago, and JustChecked that it did a moment ago.
	Checked, JustChecked bool
	// Token is known once the registration is complete.
	Token hub.TokenState
}

// Summary is nil where there is nothing to show.
func (h Registration) Summary() *api.HubSummary {
	r := h.Record
	summary := &api.HubSummary{State: api.HubPending, Server: r.Server, Name: r.Name, Error: h.Work.Error, TokenExpires: r.Expires}
	switch {
	case h.Error != "", h.File == nil && len(r.Entries) == 0:
		return nil
	case r.Left:
		summary.State, summary.TokenExpires = api.HubLeft, time.Time{}
	case h.File != nil && r.Settings != h.File.Fingerprint && (r.IsNew(*h.File) || r.Follows(h.File.Fingerprint) || r.Settings == ""):
		summary.Server, summary.Name = h.File.Server, h.File.Name
	case r.Complete:
		summary.State = api.HubRegistered
	}
	return summary
}

// decide never holds up a later rule. A hub that is away is a note, so that the node can still converge.
func (n facts) decide(p *engine.Plan) {
	h := n.Hub
	switch {
	case h.Error != "":
		p.Note("The registration with the hub cannot be read: %s.", h.Error)
	case h.File != nil && !h.Record.Knows(*h.File) && n.FromFile:
		p.Add(api.Act(RecordHubSettings, "Recording this node's hub section, which registers the cluster with %s as %s.", h.File.Server, h.File.Name))
	case h.Record.Left:
		n.decideLeft(p)
	case h.File == nil:
		// One control plane without the section must not cut the cluster off from its fleet.
	case h.Record.Follows(h.File.Fingerprint):
		n.decideRegistration(p)
	case h.Record.ByCommand:
		p.Note("`hub join` has replaced the settings of this node's hub section. They count again once you change them.")
	case !h.Record.Knows(*h.File):
		p.Note("The hub section of the last good settings is not used, since it may name a former hub. The registration stays as it is.")
	default:
		p.Note("Another control plane has a newer hub section, so this node's is not used. Give it the same.")
	}
	if warning := n.tokenWarning(); warning != "" {
		p.Note("%s", warning)
	}
}

func (n facts) decideRegistration(p *engine.Plan) {
	h := n.Hub
	if h.Work.Reason == HubNameTaken {
		p.Add(api.Blocked(HubNameTaken, "Cannot register with the hub: %s.", h.Work.Error))
	} else if h.Work.Error != "" {
		p.Note("The last attempt to register with the hub failed, and is repeated: %s.", h.Work.Error)
	}
	switch registered := h.Record.Complete && h.Record.Settings == h.File.Fingerprint; {
	case !h.Work.MayStart():
	case registered && h.Token != "" && !h.JustChecked:
		p.Add(api.Act(RenewHubToken, "Renewing the hub's credentials, since %s.", tokenTroubles[h.Token]))
	case !registered || !h.Checked:
		p.Add(api.Act(RegisterWithHub, "Bringing this cluster's entries on the hub up to date."))
	}
}

func (n facts) decideLeft(p *engine.Plan) {
	h := n.Hub
	if h.File != nil {
		p.Note("`hub leave` was run, so this node's hub section is not used. Remove it or, to rejoin, run `%s`.", rejoin)
	}
	reachable := h.File != nil && slices.ContainsFunc(h.Record.Entries, func(e hub.Entry) bool { return e.Server == h.File.Server })
	if !reachable && len(h.Record.Entries) > 0 {
		p.Note("The hub at %s may still list this cluster. Run `hub leave` again when it can be reached.", h.Record.Server)
	}
	if !reachable && !h.Account {
		return
	}
	if h.Work.Error != "" {
		p.Note("The last attempt to leave the hub failed, and is repeated: %s.", h.Work.Error)
	}
	if h.Work.MayStart() {
		p.Add(api.Act(LeaveHub, "Finishing what `hub leave` began."))
	}
}

func (n facts) registration() domain.Registration {
	r := n.Config.Hub.Registration
	r.Address = cmp.Or(r.Address, "https://"+n.Endpoint().String())
	return r
}

func (n *facts) read(ctx context.Context, client *kube.Client) (err error) {
	if n.Hub.Record, err = hub.ReadRecord(ctx, client); err != nil {
		return err
	}
	if section := n.Config.Hub; section != nil {
		node, err := client.Node(ctx, n.Name())
		if err != nil {
			return err
		}
		n.Hub.File = &hub.File{
			Node: n.Name(), NodeUID: string(node.UID), Server: section.Access.Server, Name: section.Registration.Name,
			Fingerprint: hub.Fingerprint(section.Access.Server, n.registration()),
		}
	}
	if n.Hub.Record.Left {
		n.Hub.Account, err = hub.HasAccount(ctx, client)
	} else if n.Hub.Record.Complete {
		n.Hub.Token, err = hub.CheckToken(ctx, client, n.Hub.Record)
	}
	return err
}

// goal changes with each `apply`, which may have removed the cause of a failure.
func (n facts) goal() string {
	goal := "nothing"
	if file := n.Hub.File; n.Hub.Record.Left {
		goal = "leave"
	} else if file != nil && n.Hub.Record.Follows(file.Fingerprint) {
		goal = file.Fingerprint
	}
	return goal + " at " + n.Goal()
}

func (n facts) recordHubSettings(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error { return hub.Note(ctx, client, *n.Hub.File) })
}

func (n facts) registerWithHub(ctx context.Context) error {
	return n.talkToHub(ctx, func(link hub.Link) error { return link.Join(ctx, hub.Request{Registration: n.registration()}) })
}

func (n facts) leaveHub(ctx context.Context) error {
	return n.talkToHub(ctx, func(link hub.Link) error { return link.FinishLeaving(ctx) })
}

func (n facts) withHub(work func(hub.Link) error) error {
	return n.WithOwnAPI(func(client *kube.Client) (err error) {
		link := hub.Link{Member: client, Patience: patience, Say: n.Log.Infof}
		if n.Config.Hub != nil {
			if link.Hub, err = hub.Connect(n.Network, n.Config.Hub.Access, n.Config.Environment(), n.Config.CACerts); err != nil {
				return err
			}
			defer link.Hub.Close()
		}
		return work(link)
	})
}

// talkToHub works in the background, and reports a failure through later facts.
func (n facts) talkToHub(ctx context.Context, work func(hub.Link) error) error {
	done, err := n.task().Start(ctx, func(ctx context.Context) error {
		err := n.withHub(work)
		if errors.Is(err, hub.ErrOvertaken) {
			return engine.ErrNoAttempt
		} else if err != nil && ctx.Err() == nil {
			n.Log.Errorf("The work with the hub failed: %v", err)
		}
		if _, taken := errors.AsType[*hub.TakenError](err); taken {
			return api.Blocked(HubNameTaken, "%v", err)
		}
		return err
	})
	if err == nil && n.Hub.Work.Error == "" {
		select {
		case <-done:
		case <-time.After(moment):
		}
	}
	return err
}

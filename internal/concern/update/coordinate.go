package update

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/engine"
)

// longestSteady is how long the site must stay well after a machine's turn, unless the health timeout is short.
const longestSteady = time.Minute

// coordinator moves a rollout on by one step at most. It does no I/O.
type coordinator struct {
	*site
	rollout
	settings domain.Update
	offer    *updatefile.Head
	// mayBegin says that the window is open and the site is not paused.
	mayBegin bool
	// overdue says that one machine has had the turn for longer than any can need.
	overdue bool
	// lasted is how long this control plane has seen something be so without a break.
	lasted func(what string) time.Duration
}

// coordinate returns what the site waits for, if this control plane knows.
func (n *facts) coordinate(p *engine.Plan) (doing string) {
	if n.Site == nil {
		n.room.site, n.room.turn = stopwatch{}, stopwatch{}
		return ""
	}
	c := coordinator{site: n.Site, rollout: n.Rollout, settings: n.settings(), mayBegin: n.mayBegin()}
	turn := n.room.turn.lasted(fmt.Sprint(n.Rollout.step(), n.Rollout.State, n.Rollout.Turn, c.mayBegin), n.Now)
	c.overdue = c.mayBegin && turn > c.longestWait()+n.Config.Upgrade.DrainLimit()
	c.lasted = func(what string) time.Duration {
		return n.room.site.lasted(fmt.Sprint(n.Rollout.step(), n.Rollout.State, n.Rollout.Turn, what), n.Now)
	}
	if offer := n.offer(); offer != nil {
		c.offer = &offer.Head
	}
	doing = c.next()
	if n.nextRollout = c.rollout; !reflect.DeepEqual(c.rollout, n.Rollout) {
		p.Add(api.Act(AdvanceUpdate, "Moving the site's update on."))
	}
	return doing
}

// longestWait is for work that gets nowhere, although nothing is unwell.
func (c *coordinator) longestWait() time.Duration { return provenPatience * c.settings.HealthLimit() }

func (c *coordinator) next() (doing string) {
	if m := c.first(func(m member) bool { return m.Wish.Count == c.Pause.Count+1 }); m != nil {
		c.Pause = m.Wish
		return ""
	}
	if c.active() {
		c.Holders = c.addresses(func(m member) bool { return m.ControlPlane && m.Holds && m.Step.Serial == c.File.Serial })
	}
	switch c.State {
	case api.UpdateTrying:
		return c.try()
	case api.UpdateUpgrading:
		return c.upgrade()
	case api.UpdateUndoing:
		return c.undo()
	}
	if c.takeOffer() || !c.active() {
		return ""
	}
	return c.gather()
}

func (c *coordinator) takeOffer() bool {
	if c.offer != nil {
		c.rollout = rollout{
			File: c.offer.Ref, State: api.UpdateFetching, Images: c.imagesOf(c.offer.Manifest),
			Kept: c.Kept, Applied: c.Applied, Closed: c.Closed, Pause: c.Pause,
		}
	}
	return c.offer != nil
}

// at finds a machine that is at the site's step, in one of these ways.
func (c *coordinator) at(ways ...progress) *member {
	return c.first(func(m member) bool { return m.Step == c.step() && slices.Contains(ways, m.Progress) })
}

// lagging says which machine has not caught up with the site's step, or is "".
func (c *coordinator) lagging() string {
	switch m := c.first(func(m member) bool { return m.Step != c.step() || m.Progress == fetching }); {
	case m == nil:
		return ""
	case m.Absent:
		return absence(m)
	case m.Boot == "":
		return m.Name + " has not answered yet. If this lasts, see that it has the `update` section"
	default:
		return m.Name + " does not have the update file yet" + because(m.Problem)
	}
}

func absence(m *member) string {
	return m.Name + " does not answer. If this lasts, bring it back, or run `kairos-kubeadm remove-node`"
}

func because(problem string) string {
	if problem == "" {
		return ""
	}
	return ": " + problem
}

// gather changes nothing until every machine has the file and will take it.
func (c *coordinator) gather() string {
	c.State, c.Why = api.UpdateFetching, ""
	if m := c.at(refusing); m != nil {
		c.State, c.Why = api.UpdateRefused, m.Name+" refuses it"+because(m.Problem)
	} else if lagging := c.lagging(); lagging != "" {
		return lagging
	} else {
		c.State = api.UpdateTrying
	}
	return ""
}

func (c *coordinator) changed() bool {
	return c.first(func(m member) bool { return m.Changed && m.Step.Serial == c.File.Serial }) != nil
}

func (c *coordinator) try() string {
	if m := c.at(failed); m != nil {
		c.giveUp(m.Name + " has failed" + because(m.Problem))
		return ""
	}
	if m := c.first(func(m member) bool { return m.Name == c.Turn && (m.Progress == due || m.Progress == updating) }); m != nil && c.overdue && c.changed() {
		c.giveUp(m.Name + " does not finish its turn" + because(m.Problem))
		return ""
	}
	if m := c.at(updating); m != nil {
		// Its pods are away, and it judges itself first. So only a machine that is lost counts, and later.
		c.Turn = m.Name
		return cmp.Or(c.bear(c.machineTrouble(), 2*c.settings.HealthLimit()), "it is "+m.Name+"'s turn"+because(m.Problem))
	}
	next, changed := c.at(due), c.changed()
	if !changed && c.Turn == "" && c.takeOffer() {
		return ""
	}
	if holder := c.first(func(m member) bool { return m.Name == c.Turn }); holder == nil || holder.Progress != due || holder.Absent || !c.mayBegin || c.offer != nil && !changed {
		c.Turn = ""
	}
	if !changed && c.Kept.Serial != c.File.Serial && c.Turn == "" {
		// They are those that are available when the first machine begins, which may be days later.
		c.rollout.Workloads = nil
	}
	trouble := cmp.Or(c.machineTrouble(), c.planeTrouble(), c.workloadTrouble(changed && next == nil))
	if trouble != "" && !changed {
		c.Turn = ""
		return trouble
	} else if trouble != "" {
		return c.bear(trouble, c.settings.HealthLimit())
	}
	steady := c.lasted("well") >= min(longestSteady, c.settings.HealthLimit()/4)
	switch lagging := c.lagging(); {
	case lagging != "":
		return lagging
	case c.Turn != "":
		return "it is " + c.Turn + "'s turn" + because(c.first(func(m member) bool { return m.Name == c.Turn }).Problem)
	case changed && !steady:
		return "the site is healthy, and must stay so for a moment"
	case !c.mayBegin && (next != nil || changed && !c.step().Kubernetes.IsZero()):
	case next != nil:
		if c.Turn = next.Name; !changed {
			c.noteWorkloads()
		}
	default:
		c.State, c.Kept = api.UpdateUpgrading, c.step()
	}
	return ""
}

// bear gives up once trouble has lasted.
func (c *coordinator) bear(trouble string, limit time.Duration) string {
	if c.lasted(fmt.Sprint("trouble: ", trouble != "")) > limit && trouble != "" {
		c.giveUp(trouble)
	}
	if trouble == "" {
		return ""
	}
	return fmt.Sprintf("it is rolled back if this lasts for %s: %s", limit, trouble)
}

func (c *coordinator) giveUp(why string) { c.State, c.Why, c.Turn = api.UpdateUndoing, why, "" }

func (c *coordinator) noteWorkloads() {
	noted := slices.Clone(c.rollout.Workloads)
	for _, name := range slices.Sorted(maps.Keys(c.site.Workloads)) {
		if c.site.Workloads[name] && !slices.Contains(noted, name) {
			noted = append(noted, name)
		}
	}
	c.rollout.Workloads = noted
}

func (c *coordinator) machineTrouble() string {
	if m := c.first(func(m member) bool { return m.Absent }); m != nil {
		return m.Name + " does not answer"
	} else if m := c.at(unwell, refusing); m != nil {
		return m.Name + " is not healthy" + because(m.Problem)
	}
	return ""
}

func (c *coordinator) planeTrouble() string {
	if len(c.Silent) == 0 {
		return ""
	}
	return "the API server of " + api.Some(c.Silent) + " is not ready"
}

// workloadTrouble leaves out one that has been deleted. Those that the config names may need every machine, and so count last.
func (c *coordinator) workloadTrouble(named bool) string {
	var down []string
	for _, name := range c.rollout.Workloads {
		if available, exists := c.site.Workloads[name]; exists && !available && !slices.Contains(c.settings.IgnoredWorkloads, name) {
			down = append(down, name)
		}
	}
	for _, name := range c.settings.Workloads {
		if named && !c.site.Workloads[name] && !slices.Contains(down, name) {
			down = append(down, name)
		}
	}
	if len(down) == 0 {
		return ""
	}
	return "the workload " + api.Some(down) + " is not available"
}

// upgrade waits for Kubernetes, which has no way back. If that is stuck, a newer file may bring the cure.
func (c *coordinator) upgrade() string {
	// One that has joined since, or has gone back while it was cut off.
	straggler := cmp.Or(c.at(updating), c.at(due))
	if c.Turn = ""; straggler != nil && (c.mayBegin || straggler.Progress == updating) {
		c.Turn = straggler.Name
	}
	// Workers wait for the control planes.
	behind := cmp.Or(c.first(func(m member) bool { return m.ControlPlane && m.Step == c.step() && m.Progress == updated }), c.at(updated))
	var doing, trouble string
	if m := c.at(unwell, failed, refusing); m != nil {
		trouble = m.Name + " needs you" + because(m.Problem)
	} else if m := c.first(func(m member) bool { return m.Absent }); m != nil {
		doing = absence(m)
	} else if m := cmp.Or(c.at(due, updating, undoing), behind); m != nil {
		doing = m.Name + " is not there yet"
	} else if doing = c.lagging(); doing == "" {
		trouble = c.workloadTrouble(false)
	}
	through := len(slices.DeleteFunc(slices.Clone(c.Members), func(m member) bool { return m.Progress != done }))
	lasted := c.lasted(fmt.Sprint("trouble: ", trouble != "", through))
	if behind != nil && trouble == "" && lasted > c.longestWait() {
		// An upgrade that fails again and again blocks nothing.
		trouble = behind.Name + " does not get there; see `kairos-kubeadm status` on it"
	}
	switch stuck := lasted > c.settings.HealthLimit() && trouble != ""; {
	case stuck && c.takeOffer():
	case stuck:
		return trouble + ". This cannot be rolled back: fix it, or send a newer update file that does"
	case trouble != "" || doing != "":
		return trouble + doing
	case len(c.Images) > 1:
		c.State, c.Images = api.UpdateTrying, c.Images[1:]
	default:
		c.close(api.UpdateApplied)
		c.Applied = c.File.Serial
	}
	return ""
}

// undo goes backwards, since the last machine is the likeliest to be at fault. One that is away goes back when it returns.
func (c *coordinator) undo() string {
	changed := slices.DeleteFunc(slices.Clone(c.Members), func(m member) bool { return !m.Changed || m.Step.Serial != c.File.Serial })
	slices.Reverse(changed)
	if len(changed) == 0 {
		c.close(api.UpdateUndone)
		return ""
	}
	patient := c.lasted("") < 2*c.settings.HealthLimit()
	for _, fits := range []func(member) bool{
		func(m member) bool { return m.Name == c.Turn && (!m.Absent || patient) },
		func(m member) bool { return !m.Absent && (m.Progress == failed || m.Progress == undoing) },
		func(m member) bool { return !m.Absent },
	} {
		if i := slices.IndexFunc(changed, fits); i >= 0 {
			c.Turn = changed[i].Name
			return c.Turn + " goes back"
		}
	}
	c.Turn = ""
	return absence(&changed[0])
}

func (c *coordinator) close(state api.UpdateState) {
	c.State, c.Closed, c.Turn, c.Holders, c.rollout.Workloads = state, c.File.Serial, "", nil, nil
}

// advance writes only over the rollout that the decision was made on.
func (n *facts) advance(ctx context.Context) error {
	return n.WithOwnAPI(func(client *kube.Client) error {
		page, err := openForWriting(ctx, client)
		if err != nil || !reflect.DeepEqual(page.Value, n.Rollout) {
			return err
		}
		page.Value = n.nextRollout
		if err := page.Save(ctx); !kube.Is(err, http.StatusConflict) {
			return err
		}
		// Another control plane was first.
		return nil
	})
}

package agent

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/concern"
	"kairos-kubeadm/internal/concern/addons"
	"kairos-kubeadm/internal/concern/backup"
	"kairos-kubeadm/internal/concern/certificates"
	"kairos-kubeadm/internal/concern/cloudconfig"
	"kairos-kubeadm/internal/concern/gitops"
	hubroom "kairos-kubeadm/internal/concern/hub"
	"kairos-kubeadm/internal/concern/joinsecrets"
	"kairos-kubeadm/internal/concern/membership"
	"kairos-kubeadm/internal/config/settings"
	"kairos-kubeadm/internal/driver/kube"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

// world is all that the rooms would observe, in one place. The tables run the real rules on it, in their real order.
type world struct {
	domain.Desired
	Version                                            domain.Version
	State                                              state.Node
	VersionError, StateError, ClockError, MetricsError string
	Held, ResetRequested, CgroupV1                     bool
	Hostname                                           string
	Now                                                time.Time
	Disk                                               concern.Found
	Address                                            concern.Address
	Etcd                                               concern.Etcd
	Repairs                                            state.Repairs
	Runtime, Kubelet                                   concern.Unit

	HostSteps, PendingArchives, LaterArchives, BrokenArchives []string

	Site         struct{ Steps []string }
	VIP          struct{ Settings string }
	Certificates certificates.Certificates
	Entry        membership.Entry
	Member       member
	Backups      backup.Backups
	Addons       addons.Progress
	GitOps       gitops.Progress
	Hub          hubroom.Registration

	// Reported are the conditions of the last status, and More is the facts that only the tables of health set.
	Reported api.Conditions
	More     map[string]map[string]any
}

type member struct {
	APIError, ControlPlaneError, NotReady, ClusterID               string
	KubeletKept, MarkersCurrent, Cordoned, HoldsOldLock, RunsNoPod bool
	Peers, NodesBehind                                             []string
	Live                                                           settings.Shared
	Record                                                         concern.Record
	Version                                                        domain.Version
	APIServers                                                     []concern.APIServer
	JoinSecrets                                                    joinsecrets.Published
	Encryption                                                     encryptionFacts
}

type encryptionFacts struct {
	HasKey, Shared, Active bool
	Without                []string
}

func (w *world) node() *concern.Node {
	m := w.Member
	n := &concern.Node{Facts: concern.Facts{
		Desired: w.Desired, Version: w.Version, VersionError: w.VersionError, State: w.State, StateError: w.StateError, Held: w.Held, Hostname: w.Hostname,
		Now: w.Now, CgroupV1: w.CgroupV1, Found: w.Disk, Address: w.Address, Kubelet: w.Kubelet, ClockError: w.ClockError, Reported: w.Reported,
		Etcd: w.Etcd, Repairs: w.Repairs,
		Cluster: concern.Cluster{
			ControlPlaneError: m.ControlPlaneError, APIError: m.APIError, NotReady: m.NotReady, Cordoned: m.Cordoned,
			Live: m.Live, Record: m.Record, Version: m.Version, APIServers: m.APIServers,
		},
	}}
	for _, address := range m.Peers {
		n.Cluster.Planes = append(n.Cluster.Planes, kube.ControlPlane{Name: address, APIAddress: address})
	}
	cloudconfig.Choose(&n.Facts)
	return n
}

// roomFacts are the fields of each room's own facts, by the names of the room and the field.
func (w *world) roomFacts() map[string]map[string]any {
	m, e := w.Member, w.Member.Encryption
	return map[string]map[string]any{
		"host": {"Steps": w.HostSteps}, "site": {"Steps": w.Site.Steps}, "vip": {"Settings": w.VIP.Settings}, "containerd": {"Unit": w.Runtime},
		"reset":        {"Requested": w.ResetRequested},
		"images":       {"Pending": w.PendingArchives, "Later": w.LaterArchives, "Broken": w.BrokenArchives},
		"certificates": {"Certificates": w.Certificates}, "clock": {"Certificates": w.Certificates}, "membership": {"Entry": w.Entry},
		"etcd data": {"ClusterID": m.ClusterID}, "interrupted upgrade": {"RunsNoPod": m.RunsNoPod},
		"fallback": {"KubeletKept": m.KubeletKept, "MarkersCurrent": m.MarkersCurrent}, "join secrets": {"Published": m.JoinSecrets},
		"encryption": {"HasKey": e.HasKey, "Shared": e.Shared, "Active": e.Active, "Without": e.Without},
		"add-ons":    {"Addons": w.Addons}, "gitops": {"GitOps": w.GitOps}, "hub": {"Hub": w.Hub}, "backup": {"Backups": w.Backups},
		"upgrade": {"HoldsOldLock": m.HoldsOldLock, "NodesBehind": m.NodesBehind},
	}
}

// given returns a rule that observes fields instead of a machine. A room keeps its facts' type to itself, hence the reflection.
func given(rule concern.Rule, fields map[string]any) concern.Rule {
	twin := reflect.New(reflect.TypeOf(rule)).Elem()
	twin.Set(reflect.ValueOf(rule))
	observe := twin.FieldByName("Observe")
	kind := observe.Type().Out(0)
	if kind.Kind() != reflect.Pointer && kind.Kind() != reflect.Struct {
		// It needs no machine.
		return rule
	}
	observe.Set(reflect.MakeFunc(observe.Type(), func(args []reflect.Value) []reflect.Value {
		facts := reflect.New(kind).Elem()
		if kind.Kind() == reflect.Pointer {
			facts = reflect.New(kind.Elem())
		}
		if node := reflect.Indirect(facts).FieldByName("Node"); node.IsValid() {
			node.Set(args[1])
		}
		for name, value := range fields {
			reflect.Indirect(facts).FieldByName(name).Set(reflect.ValueOf(value))
		}
		return []reflect.Value{facts}
	}))
	return twin.Interface().(concern.Rule)
}

type outcome struct {
	Decisions  []api.Decision
	Notes      []string
	Config     domain.ClusterContext
	facts      map[string]any
	Conditions api.Conditions
}

func (w *world) next() outcome {
	h := Agent{}.newHouse(beside{nodeAPI: nothingBeside.nodeAPI, reports: nothingBeside.reports, metrics: func(domain.Metrics) error {
		if w.MetricsError != "" {
			return errors.New(w.MetricsError)
		}
		return nil
	}})
	facts, n := w.roomFacts(), w.node()
	if member := w.State.Member; member != nil {
		facts["endpoint"] = map[string]any{"Own": member.EndpointsWith(n.Config)}
	}
	for i, rule := range h.all {
		fields := map[string]any{}
		maps.Copy(fields, facts[rule.Outline().Name])
		maps.Copy(fields, w.More[rule.Outline().Name])
		h.all[i] = given(rule, fields)
	}
	p := engine.Survey(context.Background(), n, engine.Past{Conditions: n.Reported, Now: w.Now}, h.all...)
	return outcome{p.Status.Concerns, p.Status.Notes, n.Config, p.Facts, p.Status.Conditions}
}

// outcome is the fingerprint of what the node's file would change.
func (w *world) outcome() string {
	review, _ := settings.Compare(w.node().SettingsInput(*w.Cluster, nil))
	return review.Fingerprint()
}

func (o outcome) has(reason api.Reason) bool {
	return slices.ContainsFunc(o.Decisions, func(d api.Decision) bool { return d.Reason == reason })
}

func (o outcome) fact(room, field string) any {
	return reflect.Indirect(reflect.ValueOf(o.facts[room])).FieldByName(field).Interface()
}

func (o outcome) renewal() certificates.Renewal {
	return o.fact("certificates", "Renewal").(certificates.Renewal)
}

func (o outcome) joinUpdate() joinsecrets.Update {
	return o.fact("join secrets", "Update").(joinsecrets.Update)
}

func TestEachConditionIsGivenBeforeItIsNeeded(t *testing.T) {
	// These are given as a concern decides.
	given, names := []engine.Condition{"", concern.Healthy, concern.Backable}, map[string]bool{}
	for _, outline := range Outlines() {
		if !slices.Contains(given, outline.Needs) || names[outline.Name] {
			t.Errorf("%s needs %q, which nothing before it gives, or has another's name", outline.Name, outline.Needs)
		}
		given, names[outline.Name] = append(given, outline.Gives), true
	}
}

// The source is read, because no set of facts is sure to reach every decision.
func TestEachDecisionToActHasItsAction(t *testing.T) {
	var declared []string
	for _, outline := range Outlines() {
		for _, action := range outline.Actions {
			declared = append(declared, string(action))
		}
	}
	files, _ := filepath.Glob("../concern/*/*.go")
	var decided []string
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`\b(?:api\.Act\(|Action: )(?:api\.)?([A-Z]\w+),`).FindAllSubmatch(source, -1) {
			decided = append(decided, string(match[1]))
		}
	}
	slices.Sort(declared)
	if slices.Sort(decided); !slices.Equal(slices.Compact(declared), slices.Compact(decided)) {
		t.Errorf("the actions are %q, and the decisions %q", declared, decided)
	}
}

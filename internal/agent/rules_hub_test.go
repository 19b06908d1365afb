package agent

import (
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/internal/base/fingerprint"
	hubroom "kairos-kubeadm/internal/concern/hub"
	"kairos-kubeadm/internal/driver/hub"
	"kairos-kubeadm/internal/engine"
	"kairos-kubeadm/internal/state"
)

func hubFile(node, fingerprint string) hub.File {
	return hub.File{Node: node, NodeUID: node + "-uid", Fingerprint: fingerprint, Server: "https://hub", Name: "shop"}
}

func registered(change func(*hubroom.Registration)) *world {
	w := settled(controlPlane)
	w.Hub = hubroom.Registration{File: new(hubFile("a", "one")), Work: engine.Work{}, Checked: true, Record: hub.Record{
		Settings: "one", Complete: true, Server: "https://hub", Name: "shop", Entries: []hub.Entry{{Server: "https://hub", Kind: hub.ArgoCDSecret}},
	}}
	w.Hub.Record.Note(*w.Hub.File)
	change(&w.Hub)
	return w
}

func hubAway(h *hubroom.Registration) {
	h.Record.Complete, h.Checked, h.Work = false, false, engine.Work{Tries: engine.Tries{Error: "no route"}, Paused: true}
}

func hubLeft(h *hubroom.Registration) { h.Record.Left, h.Record.Complete = true, false }

func TestHub(t *testing.T) {
	changed := func(h *hubroom.Registration) { h.File.Fingerprint = "two" }
	check(t, []example{
		{"a registered cluster is left alone", registered(func(*hubroom.Registration) {}), nil, ""},
		{"but for a check now and then", registered(func(h *hubroom.Registration) { h.Checked = false }), nil, "Working:RegisterWithHub"},
		{"a changed section is recorded", registered(changed), nil, "Working:RecordHubSettings"},
		{"and then sent", registered(changed), func(w *world) { w.Hub.Record.Note(*w.Hub.File) }, "Working:RegisterWithHub"},
		{"a stale section is not", registered(func(h *hubroom.Registration) { h.Record.Note(hubFile("b", "two")); h.Checked = false }), nil, ""},
		{"nor one that `hub join` replaced", registered(func(h *hubroom.Registration) { h.Record.ByCommand, h.Record.Settings = true, "two" }), nil, ""},
		{"removing the section revokes nothing", registered(func(h *hubroom.Registration) { h.File = nil }), nil, ""},
		{"unknown is not no", registered(func(h *hubroom.Registration) { *h = hubroom.Registration{Error: "timeout"} }), nil, ""},
		{"an absent hub lets the node converge", registered(hubAway), nil, ""},
		{"and upgrade", registered(hubAway), func(w *world) { w.Version = v134 }, "Working:UpgradeControlPlane"},
		{"and is tried again", registered(hubAway), func(w *world) { w.Hub.Work.Paused = false }, "Working:RegisterWithHub"},
		{"one attempt at a time", registered(hubAway), func(w *world) { w.Hub.Work = engine.Work{Running: true} }, ""},
		{"a taken name holds up nothing", registered(hubAway), func(w *world) { w.Hub.Work.Reason, w.Version = hubroom.HubNameTaken, v134 }, "Blocked:HubNameTaken Working:UpgradeControlPlane"},
		{"entries outlast `hub leave`", registered(hubLeft), nil, "Working:LeaveHub"},
		{"on a hub that this node cannot reach", registered(hubLeft), func(w *world) { w.Hub.File = nil }, ""},
		{"the account outlasts it", registered(hubLeft), func(w *world) { w.Hub.File, w.Hub.Account = nil, true }, "Working:LeaveHub"},
		{"a cluster that has left stays away", registered(hubLeft), func(w *world) { w.Hub.Record.Entries = nil }, ""},
	})
}

func TestHubIsShown(t *testing.T) {
	for _, tt := range []struct {
		change        func(*hubroom.Registration)
		summary, note string
	}{
		{func(*hubroom.Registration) {}, "registered with https://hub as shop", ""},
		{hubAway, "not yet registered with https://hub as shop; the last attempt failed", "no route"},
		{func(h *hubroom.Registration) { h.File.Fingerprint, h.File.Name = "two", "new" }, "not yet registered with https://hub as new", ""},
		{hubLeft, "left", "kairos-kubeadm.io/left-"},
	} {
		w := registered(tt.change)
		notes := strings.Join(w.next().Notes, " ")
		if got := w.Hub.Summary().String(); got != tt.summary || !strings.Contains(notes, tt.note) || tt.note == "" && notes != "" {
			t.Errorf("got %q and the notes %q, want %q", got, notes, tt.summary)
		}
	}
}

func TestTheHubsTokenIsRenewed(t *testing.T) {
	token := func(state hub.TokenState) *world {
		return registered(func(h *hubroom.Registration) { h.Token = state })
	}
	check(t, []example{
		{"when it is due", token(hub.TokenDue), nil, "Working:RenewHubToken"},
		{"when it is refused", token(hub.TokenRefused), nil, "Working:RenewHubToken"},
		{"when the CA has changed", token(hub.TokenOutdated), nil, "Working:RenewHubToken"},
		{"on the last good config too", token(hub.TokenDue), (*world).breakConfig, "Blocked:ConfigInvalid Working:RenewHubToken"},
		{"not twice in a moment", token(hub.TokenRefused), func(w *world) { w.Hub.JustChecked = true }, ""},
		{"not while it backs off", token(hub.TokenDue), func(w *world) { w.Hub.Work.Paused = true }, ""},
		{"not with a stale section", token(hub.TokenDue), func(w *world) { w.Hub.Record.Note(hubFile("b", "two")) }, ""},
	})
}

func TestATokenThatIsNotRenewedIsShown(t *testing.T) {
	failing := func(w *world) { w.Hub.Work = engine.Work{Tries: engine.Tries{Error: "no route"}, Paused: true} }
	end := time.Date(2030, 5, 6, 7, 8, 0, 0, time.UTC)
	for note, change := range map[string]func(*world){
		"": func(*world) {},
		"expires on 2030-05-06 07:08 UTC. Renewing has failed": failing,
		"expired on 2030-05-06 07:08 UTC. Renewing has failed": func(w *world) { failing(w); w.Now, w.Hub.Token = end, hub.TokenRefused },
		"put the section back":                                 func(w *world) { w.Hub.File = nil },
		"no longer works. Run `hub join` again":                func(w *world) { w.Hub.File, w.Hub.Record.ByCommand, w.Hub.Token = nil, true, hub.TokenRefused },
	} {
		w := registered(func(h *hubroom.Registration) { h.Token, h.Record.Expires = hub.TokenDue, end })
		change(w)
		if notes := strings.Join(w.next().Notes, " "); !strings.Contains(notes, note) || note == "" && notes != "" {
			t.Errorf("the notes are %q, want %q", notes, note)
		}
		if got := w.Hub.Summary().String(); !strings.Contains(got, "as shop; its token is valid until 2030-05-06 07:08 UTC") {
			t.Errorf("status says %q", got)
		}
	}
}

func TestTheLatestEditOfAHubSectionCounts(t *testing.T) {
	wiped := hubFile("a", "one")
	wiped.NodeUID = "another-uid"
	var record hub.Record
	for _, step := range []struct {
		name string
		file hub.File
		want string
	}{
		{"the first", hubFile("a", "one"), "one"},
		{"an edit", hubFile("a", "two"), "two"},
		{"a node that joins with the old file", hubFile("b", "one"), "two"},
		{"it catches up", hubFile("b", "two"), "two"},
		{"a wiped node with the old file", wiped, "two"},
		{"an edit is taken back", hubFile("b", "one"), "one"},
	} {
		if record.Note(step.file); !record.Follows(step.want) || !record.Knows(step.file) {
			t.Fatalf("%s: got %+v", step.name, record)
		}
	}
}

func TestTheLastGoodConfigDoesNotChooseTheHub(t *testing.T) {
	// The file named a second hub before it went bad, and the last good config still has the first.
	moved := func(h *hubroom.Registration) {
		h.Record.Note(hubFile("a", "two"))
		h.Record.Settings, h.Record.Server, h.Work = "two", "https://second", engine.Work{}
	}
	rolledBack := func(w *world) {
		w.State.Member.Rejected = &state.Rejection{File: fingerprint.Of(*w.Cluster), Error: "it did not start"}
	}
	check(t, []example{
		{"a mistake", registered(moved), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"a rollback", registered(moved), rolledBack, "Blocked:ChangeRolledBack"},
		{"a section that was never recorded", registered(func(h *hubroom.Registration) { h.File.Fingerprint = "two" }), (*world).breakConfig, "Blocked:ConfigInvalid"},
		{"the present hub is still looked after", registered(func(h *hubroom.Registration) { h.Checked = false }), (*world).breakConfig, "Blocked:ConfigInvalid Working:RegisterWithHub"},
		{"the file itself may go back", registered(moved), nil, "Working:RecordHubSettings"},
	})

	w := registered(moved)
	w.breakConfig()
	if notes := strings.Join(w.next().Notes, " "); !strings.Contains(notes, "hub section of the last good settings is not used") {
		t.Errorf("the notes are %q", notes)
	}
	if got := w.Hub.Summary().String(); got != "registered with https://second as shop" {
		t.Errorf("status says %q", got)
	}
}

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// mutant takes one safety rule out of the source.
type mutant struct {
	name string
	// file is relative to this package, and must hold rule exactly once.
	file, rule, without string
	// test must then fail, on the promise in breaks.
	test   string
	breaks promise
}

const planner = "../../internal/plan/"

var mutants = []mutant{
	{
		"unknown is not no", planner + "membership.go",
		"p.served() == machine.No", "p.served() != machine.Yes",
		"CrashPoints/form", dataKept,
	},
	{
		"undo only unserved work", planner + "membership.go",
		"if unserved && (fingerprint.Of", "if (fingerprint.Of",
		"CrashPoints/form", dataKept,
	},
	{
		"no second cluster beside one that answers", planner + "membership.go",
		"case entry.Door == discovery.DoorOurs || entry.Door == discovery.DoorWrongCA:\n\t\treturn p.join()", "case entry.Door == discovery.DoorOurs:\n\t\treturn api.Act(Init, \"\")",
		"CrashPoints/rejoin", oneCluster,
	},
	{
		"no second cluster after a short silence", planner + "membership.go",
		"entry.SilentFor < SilenceBeforeInit", "entry.SilentFor < 0",
		"Schedules", oneCluster,
	},
	{
		"no second cluster with bootstrap never", planner + "membership.go",
		" && !p.Config.NeverFound:", ":",
		"Schedules", oneCluster,
	},
	{
		// Taking the Lease is an action's work, so this is the one mutant of the model.
		"the Lease", "exclusive.go",
		"c.lease = lease{holder,", `c.lease = lease{"",`,
		"CrashPoints/upgrade-3", oneAtATime,
	},
	{
		"a holder that is cut off stops", planner + "turn.go",
		"others < quorum(len(peers))", "others >= 0",
		"SeedsOfALostLease", oneAtATime,
	},
	{
		"the health gate", planner + "quorum.go",
		"len(down) > 0 && healthy < quorum(len(peers))", "len(down) > 0 && healthy < 0",
		"Schedules", quorumKept,
	},
	{
		"leave only what keeps its quorum", planner + "quorum.go",
		"healthy < quorum(remaining)", "healthy < 0",
		"CrashPoints/leave", quorumKept,
	},
	{
		"API servers before kubelets", planner + "upgrade.go",
		"case (kubeletBehind || change != nil) && m.Record.OldestAPIServer.Before(p.Version):", "case false:",
		"CrashPoints/upgrade", kubeletSkew,
	},
	{
		"a bad config never takes a member down", planner + "config.go",
		"p.Config = p.State.LastGood()", "p.Config = nil",
		"Schedules", converges,
	},
	{
		"an interrupted change is undone", planner + "upgrade.go",
		"case change == nil:", "case change == nil || change.Upgrade.IsZero():",
		"CrashPoints/bad-change", converges,
	},
}

// TestMutants shows that the other tests can fail: it compiles them against each mutant, through an overlay that leaves the source as it is.
func TestMutants(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the package once for each mutant")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.overlay(t), "-vet=off", "-count=1", "-failfast", "-run", "^Test"+m.test, ".").CombinedOutput()
			if err == nil || !strings.Contains(string(out), "broken: "+string(m.breaks)) {
				t.Errorf("without this rule Test%s should break %q, but says:\n%.1500s", m.test, m.breaks, out)
			}
		})
	}
}

func (m mutant) overlay(t *testing.T) string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(m.file)
	must(err)
	source, err := os.ReadFile(original)
	must(err)
	if count := strings.Count(string(source), m.rule); count != 1 {
		t.Fatalf("%s holds %q %d times; point the mutant at the rule's present form", m.file, m.rule, count)
	}
	dir := t.TempDir()
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	must(os.WriteFile(mutated, []byte(strings.Replace(string(source), m.rule, m.without, 1)), 0o600))
	replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutated}})
	must(err)
	must(os.WriteFile(overlay, replacements, 0o600))
	return overlay
}

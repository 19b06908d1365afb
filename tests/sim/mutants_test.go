package sim

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// mutant takes one safety rule out of the product.
type mutant struct {
	name string
	// file is below internal, and must hold rule exactly once. without takes its place, and in it MUTATED is true while this mutant runs.
	file, rule, without string
	// test must then fail, on the promise in breaks.
	test   string
	breaks promise
}

const entryRules = "concern/membership/rules.go"

var mutants = []mutant{
	{
		"unknown is not no", entryRules,
		"n.Served() == machine.No", "n.Served() == machine.No || MUTATED && n.Served() == machine.Unknown",
		"Hardships/tempted-join", dataKept,
	},
	{
		"undo only unserved work", entryRules,
		"if unserved && (", "if (unserved || MUTATED) && (",
		"Hardships/tempted-init", dataKept,
	},
	{
		"no second cluster beside one that answers", entryRules,
		"case entry.Door == discovery.DoorOurs || ", "case MUTATED:\nreturn api.Act(Init, \"\")\ncase entry.Door == discovery.DoorOurs || ",
		"Hardships/short-silence", oneCluster,
	},
	{
		"no second cluster after a short silence", entryRules,
		"entry.SilentFor < SilenceBeforeInit", "entry.SilentFor < SilenceBeforeInit && !MUTATED",
		"Hardships/short-silence", oneCluster,
	},
	{
		"no second cluster with bootstrap never", entryRules,
		"&& !n.Config.NeverFound:", "&& (!n.Config.NeverFound || MUTATED):",
		"Hardships/long-silence", oneCluster,
	},
	{
		"the Lease", "engine/turn.go",
		"own, err := t.acquire(", "if MUTATED {\nreturn work(ctx)\n}\nown, err := t.acquire(",
		"Hardships/upgrade", oneAtATime,
	},
	{
		"a holder whose turn has passed stops", "engine/turn.go",
		"t.renewUntilDone(held, lose)", "t.renewUntilDone(held, func(why error) {\nif !MUTATED {\nlose(why)\n}\n})",
		"Hardships/holder-cut-off", oneAtATime,
	},
	{
		"the guard of a turn", "engine/turn.go",
		"// A holder's own restarts", "if MUTATED {\nguard = func(context.Context) (bool, error) { return false, nil }\n}\n//",
		"Hardships/change-with-one-down", quorumKept,
	},
	{
		"the health gate", "concern/quorum.go",
		"len(down) > 0 && healthy < quorum(len(peers))", "len(down) > 0 && healthy < quorum(len(peers)) && !MUTATED",
		"Hardships/change-with-one-down", quorumKept,
	},
	{
		"leave only what keeps its quorum", "concern/quorum.go",
		"healthy < quorum(remaining)", "healthy < quorum(remaining) && !MUTATED",
		"Hardships/leave-with-one-down", quorumKept,
	},
	{
		"API servers before kubelets", "concern/upgrade/rules.go",
		"(kubeletBehind || change != nil) && m.Record", "!MUTATED && (kubeletBehind || change != nil) && m.Record",
		"Hardships/upgrade", kubeletSkew,
	},
	{
		"a bad config never takes a member down", "concern/cloudconfig/choice.go",
		"chosen = n.State.LastGood()", "if chosen = n.State.LastGood(); MUTATED {\nchosen = nil\n}",
		"Hardships/broken-file", converges,
	},
	{
		"nor does one that only the cluster can tell from a good one", "concern/program.go",
		"	return &launched", "if MUTATED {\nreturn n\n}\nreturn &launched",
		"Hardships/adopted-with-a-wrong-file", converges,
	},
	{
		"an interrupted change is undone", "concern/reconfigure/rollback.go",
		"rollBackInterrupted(ctx context.Context) error {", "rollBackInterrupted(ctx context.Context) error {\nif MUTATED {\nreturn n.Operate(ctx, n.EndChange(nil))\n}",
		"Hardships/cut-in-a-bad-change", converges,
	},
	{
		"an etcd whose manifest cannot be read may be well", "concern/reconfigure/rollback.go",
		"(err); unread {", "(err); unread && !MUTATED {",
		"Hardships/rollback-with-a-failing-disk", quorumKept,
	},
	{
		"a resumed join gives the kubelet a token", "concern/membership/join.go",
		"err == nil && present.BearerToken == token", "MUTATED || err == nil && present.BearerToken == token",
		"Hardships/token-revoked-in-a-join", converges,
	},
	{
		"a control plane says when the API takes no writes", "concern/health/health.go",
		"verdicts = append(verdicts, n.writes())", "if !MUTATED {\nverdicts = append(verdicts, n.writes())\n}",
		"Hardships/deaf-etcd", truthful,
	},
	{
		"a control plane says when a node lacks the settings", "concern/revisions/revisions.go",
		"case len(n.Behind) > 0:", "case len(n.Behind) > 0 && !MUTATED:",
		"Hardships/change-past-a-hung-worker", truthful,
	},
	{
		"no second cluster without a majority's word", "concern/membership/census.go",
		"case 2*c.Blank <= listed:", "case 2*c.Blank <= listed && !MUTATED:",
		"Hardships/wiped-and-alone", oneCluster,
	},
	{
		"one death of etcd is no evidence", "concern/etcddata/survey.go",
		`e.Damage != "" && w.again`, `e.Damage != "" && (w.again || MUTATED)`,
		"Hardships/one-death", dataKept,
	},
	{
		"only the only member rebuilds itself", "concern/restore/recover.go",
		"len(n.State.FormerPeers) == 0 &&", "(MUTATED || len(n.State.FormerPeers) == 0) &&",
		"Hardships/damage-with-the-others-off", consented,
	},
	{
		"a member that was left behind does not start", "concern/rejoin/peers.go",
		"n.Uptime < heldOnAWord", "n.Uptime < heldOnAWord && !MUTATED",
		"Hardships/two-come-back-early", oneCluster,
	},
	{
		"the sync of a file", "machine/durable.go",
		"temp.Sync()", "map[bool]func() error{false: temp.Sync, true: func() error { return nil }}[MUTATED]()",
		"Hardships/cut-after-init", converges,
	},
	{
		"the sync of kubeadm's files", "machine/follow.go",
		"seen[path] != now &&", "!MUTATED && seen[path] != now &&",
		"Hardships/cut-after-init", converges,
	},
	{
		"the sync of the kubelet's kubeconfig", "concern/certificates/renew.go",
		"n.Disk.Sync(paths.KubeletKubeconfig)", "n.Disk.Sync(map[bool]string{false: paths.KubeletKubeconfig, true: paths.KubeletPKI}[MUTATED])",
		"Hardships/cut-after-a-new-certificate", converges,
	},
	{
		"the sync of a restored database", "machine/durable.go",
		"SyncTree(dir string) error {", "SyncTree(dir string) error {\nif MUTATED {\nreturn nil\n}",
		"Hardships/cut-after-restore", converges,
	},
	{
		"Kubernetes waits until the image is kept", "concern/update/update.go",
		"if t.Open {", "if t.Open && !MUTATED {",
		"Hardships/update-breaks-a-workload", imageFirst,
	},
	{
		"kairos-agent runs once in a boot", "concern/update/own.go",
		"case a.Leave == n.BootID:", "case a.Leave == n.BootID && (!MUTATED || a.Stage != installing):",
		"Hardships/kill-after-the-swap", wayBack,
	},
	{
		"the former image is installed again", "concern/update/back.go",
		"former && n.Booted.Passive && !a.Reinstalled", "former && n.Booted.Passive && !a.Reinstalled && !MUTATED",
		"Hardships/update-does-not-boot", converges,
	},
}

const mutantVariable = "SIM_MUTANT"

// TestMutants shows that the other tests can fail. It compiles them once with all the mutants, through an overlay that leaves the source as it is.
func TestMutants(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mutated := filepath.Join(dir, "sim.test")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", writeOverlay(t, dir), "-vet=off", "-c", "-o", mutated, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for i, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			test := exec.CommandContext(t.Context(), mutated, "-test.run", "^Test"+m.test+"$")
			test.Env = append(os.Environ(), fmt.Sprint(mutantVariable, "=", i))
			if out, err := test.CombinedOutput(); err == nil || !strings.Contains(string(out), "broken: "+string(m.breaks)) {
				t.Errorf("without this rule Test%s should break %q, but says:\n%.1500s", m.test, m.breaks, out)
			}
		})
	}
}

var packageClause = regexp.MustCompile(`(?m)^package \w+$`)

func writeOverlay(t *testing.T, dir string) (path string) {
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for i, m := range mutants {
		original := must(filepath.Abs("../../internal/" + m.file))
		source, changed := overlay.Replace[original]
		if !changed {
			source = filepath.Join(dir, strconv.Itoa(i)+".go")
			must(0, os.WriteFile(source, packageClause.ReplaceAll(must(os.ReadFile(original)), []byte(`$0; import mutantos "os"`)), 0o600))
			overlay.Replace[original] = source
		}
		text := string(must(os.ReadFile(source)))
		if count := strings.Count(text, m.rule); count != 1 {
			t.Fatalf("%s holds %q %d times; point the mutant at the rule's present form", m.file, m.rule, count)
		}
		without := strings.ReplaceAll(m.without, "MUTATED", fmt.Sprintf(`(mutantos.Getenv(%q) == "%d")`, mutantVariable, i))
		must(0, os.WriteFile(source, []byte(strings.Replace(text, m.rule, without, 1)), 0o600))
	}
	path = filepath.Join(dir, "overlay.json")
	must(0, os.WriteFile(path, must(json.Marshal(overlay)), 0o600))
	return path
}

//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/tests/lab"
)

// The product's JSON is spelled out here, so that renaming a field breaks a test.
type (
	condition struct{ Name, Health, Reason, Cause, Remedy string }

	// word is what `status` says of one node, and what `status --cluster` has in its row.
	word struct {
		Node, Message, Health string
		State                 lab.State
		Reason                lab.Reason
		Conditions            []condition
		Revisions             struct{ Settings, File string }
	}

	overview struct {
		Nodes            []word
		Conditions       []condition
		SettingsRevision string
	}
)

func conditionOf(all []condition, name string) condition {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return condition{}
}

func (o overview) row(name string) word {
	if i := slices.IndexFunc(o.Nodes, func(w word) bool { return w.Node == name }); i >= 0 {
		return o.Nodes[i]
	}
	return word{}
}

// exitCode is that of kairos-kubeadm with these arguments on the node.
func (n *node) exitCode(args string) string {
	n.c.t.Helper()
	return n.sh("kairos-kubeadm " + args + " >/dev/null 2>&1 && echo 0 || echo $?")
}

// says waits until `status` on the node has a state and a condition, and then checks the cause, the exit codes, and that `doctor` agrees.
func (n *node) says(state lab.State, want condition, causes ...string) condition {
	c := n.c
	c.t.Helper()
	if state == lab.Blocked {
		n.MayBlock = append(n.MayBlock, lab.Reason(want.Reason))
	}
	var got condition
	c.wait(fmt.Sprintf("%s is %s, and says that %s is %s (%s)", n.Name, state, want.Name, want.Health, want.Reason), long, func() error {
		var status word
		out, _ := n.try("kairos-kubeadm status -o json")
		if err := json.Unmarshal([]byte(out), &status); err != nil {
			return err
		}
		got = conditionOf(status.Conditions, want.Name)
		lacks := slices.ContainsFunc(causes, func(cause string) bool { return !strings.Contains(got.Cause, cause) })
		if status.State != state || got.Health != want.Health || got.Reason != want.Reason || lacks || state == lab.Blocked && string(status.Reason) != want.Reason {
			return fmt.Errorf("it is %s (%s), with %+v; the cause should mention %q", status.State, status.Reason, got, causes)
		}
		return nil
	})
	text, _ := n.try("kairos-kubeadm status")
	c.lab.Logf("status on %s:\n%s", n.Name, text)
	c.contains("status", text, causes...)
	c.contains("status", text, got.Remedy)
	c.equal("the remedy is a sentence", strings.HasSuffix(got.Remedy, "."), true)
	c.equal("the exit code of status", n.exitCode("status"), map[bool]string{true: "0", false: "1"}[state == lab.Converged])
	c.equal("the exit code of status --strict", n.exitCode("status --strict"), "1")

	var report struct {
		Findings []struct{ Check, Result, Message, Fix string }
	}
	out, err := n.try("kairos-kubeadm doctor -o json")
	c.must(json.Unmarshal([]byte(out), &report))
	for _, finding := range report.Findings {
		if finding.Check == want.Name {
			c.contains("doctor", finding.Message, causes...)
			// doctor judges a file with a mistake as the next boot would.
			fails := want.Health == "failing" || want.Reason == "ConfigInvalid"
			c.equal("doctor on "+want.Name+": "+out, fmt.Sprint(finding.Result, " ", err != nil), map[bool]string{true: "fail true", false: "warn false"}[fails])
			return got
		}
	}
	c.t.Fatalf("doctor has nothing on %s:\n%s", want.Name, out)
	return got
}

var backticked = regexp.MustCompile("`((?:kairos-kubeadm|kubectl|du) [^`]+)`")

// follow runs the commands of a remedy that begin with these words, in the remedy's order and as it prints them, and answers yes.
// prefix is a part of the shell's line before each.
func (n *node) follow(remedy, prefix string, commands ...string) (out string) {
	n.c.t.Helper()
	for _, match := range backticked.FindAllStringSubmatch(remedy, -1) {
		if len(commands) == 0 || !strings.HasPrefix(match[1], commands[0]) {
			continue
		}
		commands = commands[1:]
		n.c.lab.Logf("%s: %s", n.Name, match[1])
		out = n.sh("echo y | " + prefix + " " + match[1] + " 2>&1")
	}
	if len(commands) > 0 {
		n.c.t.Fatalf("the remedy lacks `%s`: %s", commands[0], remedy)
	}
	return out
}

// office is an operator's computer, which reaches the API through NAT.
type office struct {
	*cluster
	kubeconfig string
}

func (n *node) openOffice() office {
	c := n.c
	c.t.Helper()
	server, err := c.lab.Tunnel(c.ctx, net.JoinHostPort(c.endpoint, "6443"))
	c.must(err)
	o := office{c, filepath.Join(c.t.TempDir(), "kubeconfig")}
	c.must(os.WriteFile(o.kubeconfig, []byte(n.sh("kairos-kubeadm kubeconfig --server "+server)), 0o600))
	return o
}

func (o office) status(flags ...string) (string, error) {
	return o.lab.Operate(o.ctx, append([]string{"status", "--cluster", "--kubeconfig", o.kubeconfig}, flags...)...)
}

// sees waits until `status --cluster` shows something, with an exit code, and returns its text too.
func (o office) sees(what string, limit time.Duration, passes bool, shows func(overview) bool) (seen overview, text string) {
	o.t.Helper()
	o.wait("the office sees "+what, limit, func() error {
		out, err := o.status("-o", "json")
		if seen = (overview{}); json.Unmarshal([]byte(out), &seen) != nil || !shows(seen) || (err == nil) != passes {
			text, _ = o.status()
			return fmt.Errorf("it passes: %t, and shows\n%s", err == nil, cmp.Or(text, fmt.Sprint(err)))
		}
		return nil
	})
	text, _ = o.status()
	o.lab.Logf("status --cluster:\n%s", text)
	_, err := o.status("--strict")
	o.equal("status --cluster --strict fails", err != nil, true)
	return seen, text
}

// green waits until everything says that all is good, and checks that it is. From then on no node may be Blocked.
func (o office) green(nodes ...*node) {
	o.t.Helper()
	o.wait("all is good", long, func() error {
		for _, n := range nodes {
			if out, err := n.try("kairos-kubeadm status --strict"); err != nil {
				return fmt.Errorf("%s says:\n%s", n.Name, out)
			}
		}
		_, err := o.status("--strict")
		return err
	})
	for _, n := range nodes {
		n.MayBlock = nil
	}
	nodes[0].sh("kubectl create configmap proof && kubectl delete configmap proof")
	o.waitReady(nodes...)
}

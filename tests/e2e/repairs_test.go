//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const autoRestore = "backup: {autoRestore: true}"

// repair is an entry of `status`.
type repair struct{ Reason, Message, Lost string }

// planes returns three control planes that are still off.
func (c *cluster) planes(sections ...string) []*node {
	all := []*node{c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current), c.add("cp3", roleControlPlane, current)}
	for _, n := range all {
		n.configure(sections...)
	}
	return all
}

func (c *cluster) form(nodes ...*node) {
	c.t.Helper()
	c.powerOn(nodes...)
	c.settle(nodes...)
}

func (c *cluster) cutPower(nodes ...*node) {
	c.t.Helper()
	for _, n := range nodes {
		c.must(n.PowerCut(c.ctx))
	}
}

// step runs a part of a scenario. After a failure the scenario ends.
func (c *cluster) step(name string, run func()) {
	whole := c.t
	passed := whole.Run(name, func(part *testing.T) {
		c.t = part
		run()
	})
	if c.t = whole; !passed {
		whole.FailNow()
	}
}

// repairs has the count of each kind, and the latest ones.
func (n *node) repairs() (counts map[string]int, latest []repair) {
	var status struct {
		Repairs struct {
			Counts map[string]int
			Latest []repair
		}
	}
	out, _ := n.try("kairos-kubeadm status -o json")
	_ = json.Unmarshal([]byte(out), &status) // A node that has just booted has none.
	return status.Repairs.Counts, status.Repairs.Latest
}

// repaired waits until one of the nodes has made a repair count times, and shows it in its status and in an event. The first must be a control plane.
func (c *cluster) repaired(reason string, count int, nodes ...*node) (made repair) {
	c.t.Helper()
	c.wait("the repair "+reason+" shows", long, func() error {
		for _, n := range nodes {
			if counts, latest := n.repairs(); counts[reason] >= count {
				for _, one := range latest {
					if one.Reason == reason {
						made = one
					}
				}
				text, _ := n.try("kairos-kubeadm status")
				events, err := nodes[0].try("kubectl get events --request-timeout 5s --field-selector reason=Repaired,involvedObject.name=" + n.Name + " -o jsonpath='{.items[*].message}'")
				if err == nil && (!strings.Contains(text, made.Message) || !strings.Contains(events, made.Message[:min(200, len(made.Message))])) {
					err = fmt.Errorf("%q is not in both of\n%s\n%s", made.Message, text, events)
				}
				return err
			}
		}
		return errors.New("no node has made it")
	})
	c.lab.Logf("%+v", made)
	return made
}

// spoil changes the last of the files that match a pattern below one of the persistent paths, on a node that is off.
func (n *node) spoil(persistent, pattern string, change func([]byte) []byte) {
	n.c.t.Helper()
	n.c.must(n.WithDisk(n.c.ctx, persistent, func(dir string) error {
		matches, err := filepath.Glob(filepath.Join(dir, pattern))
		if len(matches) == 0 {
			return errors.Join(err, fmt.Errorf("%s has no %s", persistent, pattern))
		}
		content, err := os.ReadFile(matches[len(matches)-1])
		if err != nil {
			return err
		}
		return os.WriteFile(matches[len(matches)-1], change(content), 0o600)
	}))
}

// garbled overwrites a part of a file, as a disk does that lies about its writes.
func garbled(from, length int) func([]byte) []byte {
	return func(content []byte) []byte {
		copy(content[from:], bytes.Repeat([]byte{0x5a}, min(length, len(content))))
		return content
	}
}

// pastItsHead leaves a database its first two pages, so that it still opens.
var pastItsHead = garbled(2*4096, math.MaxInt)

func halved(content []byte) []byte { return content[:len(content)/2] }

func emptied([]byte) []byte { return nil }

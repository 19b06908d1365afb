//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"kairos-kubeadm/tests/lab"
)

// terminal is an operator's session on a node, with one command in it.
type terminal struct{ *node }

// openTerminal runs kairos-kubeadm on a pseudo-terminal, in a unit that stands for the login, and returns at its question.
func (n *node) openTerminal(args string) terminal {
	n.c.t.Helper()
	n.sh(fmt.Sprintf(`rm -f /run/keyboard /run/screen; mkfifo /run/keyboard
systemd-run --quiet --collect --unit terminal sh -c 'exec script --quiet --flush --command "kairos-kubeadm %s" /run/screen <>/run/keyboard'`, args))
	session := terminal{n}
	session.waitFor("Go on?")
	return session
}

func (s terminal) waitFor(text string) {
	s.c.t.Helper()
	s.c.wait("the terminal shows "+text, short, s.succeeds(fmt.Sprintf("grep -qF %q /run/screen || { cat /run/screen >&2; false; }", text)))
}

func (s terminal) answerYes() { s.sh("echo y >/run/keyboard") }

// kill leaves the command no moment to react.
func (s terminal) kill() {
	s.c.t.Helper()
	s.sh("systemctl kill --signal KILL terminal")
	s.c.wait("the terminal is gone", short, s.succeeds("! systemctl is-active terminal && ! pgrep -f '^kairos-kubeadm (reset|restore)'"))
}

// TestHangup kills the terminals of a reset and a restore, each before it has recorded anything in the node's state.
func TestHangup(t *testing.T) {
	c := newCluster(t, firstNode)
	cp1, cp2 := c.add("cp1", roleInit, current), c.add("cp2", roleControlPlane, current)
	c.powerOn(cp1, cp2)
	c.settle(cp1, cp2)
	checkData := cp1.plantData()

	c.lab.Logf("a terminal that is killed at the question has consented to nothing")
	cp2.openTerminal("reset").kill()
	c.settle(cp1, cp2)
	c.checkEtcd(cp1, cp2)

	c.lab.Logf("a reset loses its terminal, and then its service, while it waits for its turn")
	cp1.sh(giveTurn + "give_turn elsewhere")
	session := cp2.openTerminal("reset")
	session.answerYes()
	session.waitFor("it is elsewhere's turn")
	session.kill()
	cp2.sh("systemctl kill --signal KILL kairos-kubeadm")
	c.contains("the plan", cp2.mustCLI("plan -o json"), "ResetNode")
	c.checkEtcd(cp1, cp2)
	cp2.MayBlock = []lab.Reason{"WasReset"}
	cp1.sh(giveTurn + `give_turn ""`)
	cp2.waitStatus(lab.Blocked, "WasReset")
	cp2.sh("test ! -e /etc/kubernetes/pki/ca.key; test ! -e /var/lib/etcd/member; ! pgrep -x etcd")
	c.checkEtcd(cp1)
	c.settle(cp1)

	c.lab.Logf("a restore starts the service, and loses its terminal while containerd keeps it from unpacking")
	archive := cp1.sh("kairos-kubeadm backup create")
	cp1.sh("kubectl delete configmap precious; systemctl stop kairos-kubeadm")
	session = cp1.openTerminal("restore " + archive)
	cp1.sh("systemctl kill --kill-whom main --signal STOP containerd")
	session.answerYes()
	c.wait("the service has the request", short, cp1.succeeds("grep -q '\"restore\"' /run/kairos-kubeadm/requests.json"))
	session.kill()
	cp1.sh("! grep '\"restore\":' " + stateDir + "/state.json")
	cp1.sh("systemctl kill --kill-whom main --signal CONT containerd")
	c.wait("the deleted data is back", long, cp1.succeeds("kubectl get configmap precious"))
	c.settle(cp1)
	checkData(cp1)
}

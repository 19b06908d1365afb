// Package catalog knows which flags, feature gates, admission plugins and other names each minor of each program has.
// `make catalog` writes its tables from the real programs.
//
// A line of a table is a sort, a name and its spans, such as "flag v 18-37=int". Lines are searched where they lie, so that
// a boot pays only for the names that its config has.
package catalog

import (
	_ "embed" // For the tables.
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Table is that of one program. Etcd's goes by the minors of etcd 3, and the others by those of Kubernetes 1.
type Table string

// The tables. Gates are those of all of Kubernetes's programs.
var (
	//go:embed tables/kube-apiserver.txt
	APIServer Table
	//go:embed tables/kube-controller-manager.txt
	ControllerManager Table
	//go:embed tables/kube-scheduler.txt
	Scheduler Table
	//go:embed tables/kubelet.txt
	Kubelet Table
	//go:embed tables/gates.txt
	Gates Table
	//go:embed tables/etcd.txt
	Etcd Table
	//go:embed tables/kubeadm.txt
	kubeadm Table
)

// Sort is what a name stands for.
type Sort string

// The sorts.
const (
	Flag       Sort = "flag"
	Gate       Sort = "gate"
	Plugin     Sort = "plugin"
	Controller Sort = "controller"
	// API is a group with a version, and the options are those of the kubelet's managers.
	API            Sort = "api"
	CPUOption      Sort = "cpu-option"
	TopologyOption Sort = "topology-option"
)

// Entry is what a table says of one name in one minor.
type Entry struct {
	// Has says that the minor has it. Facts are then a flag's type, an option's stage, or a gate's default, stage and lock, +Gate for one that it needs
	// and -program for one that lacks it.
	Has   bool
	Facts []string
	// Otherwise Last is the last earlier minor that had it, and Next the first later one. Each may be 0.
	Last, Next int
}

// Is reports whether a word is among the facts.
func (e Entry) Is(fact string) bool { return slices.Contains(e.Facts, fact) }

// Needs are the gates that must be on while this one is.
func (e Entry) Needs() (gates []string) {
	for _, fact := range e.Facts {
		if gate, found := strings.CutPrefix(fact, "+"); found {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (t Table) line(sort Sort, name string) string {
	if strings.ContainsAny(name, " \n") {
		return ""
	}
	_, rest, _ := strings.Cut(string(t), "\n"+string(sort)+" "+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// Minors are those that were asked, in order.
func (t Table) Minors() (minors []int) {
	for text := range strings.FieldsSeq(t.line("asked", "minors")) {
		minor, _ := strconv.Atoi(text)
		minors = append(minors, minor)
	}
	return minors
}

// Newest is the last of them.
func (t Table) Newest() int { return slices.Max(t.Minors()) }

// Look finds a name.
func (t Table) Look(sort Sort, name string, minor int) Entry {
	return entryOf(t.line(sort, name), minor)
}

func entryOf(spans string, minor int) (e Entry) {
	for span := range strings.FieldsSeq(spans) {
		minors, facts, _ := strings.Cut(span, "=")
		from, to, _ := strings.Cut(minors, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		switch {
		case last < minor:
			e.Last = last
		case first <= minor:
			return Entry{Has: true, Facts: strings.Split(facts, ",")}
		case e.Next == 0:
			e.Next = first
		}
	}
	return e
}

// All has every name of a sort that any minor has, in order, with what is said of it in one.
func (t Table) All(sort Sort, minor int) iter.Seq2[string, Entry] {
	return func(yield func(string, Entry) bool) {
		for line := range strings.Lines(string(t)) {
			if rest, found := strings.CutPrefix(line, string(sort)+" "); found {
				if name, spans, _ := strings.Cut(rest, " "); !yield(name, entryOf(spans, minor)) {
					return
				}
			}
		}
	}
}

// Oldest is the first minor of Kubernetes whose tables are whole. Earlier ones only show which names there once were.
func Oldest() int { return kubeadm.Minors()[0] }

// EtcdOf is the minor of etcd 3 that kubeadm runs with a minor of Kubernetes, or 0 if that is not known.
func EtcdOf(minor int) int {
	etcd, _ := strconv.Atoi(strings.Join(kubeadm.Look("image", "etcd", minor).Facts, ""))
	return etcd
}

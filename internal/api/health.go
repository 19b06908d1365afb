package api

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Health is how well something works.
type Health string

// The degrees, from best to worst.
const (
	Good Health = "good"
	// Unknown: it could not be checked.
	Unknown Health = "unknown"
	// Degraded: it works, but less well or less safely than it should.
	Degraded Health = "degraded"
	// Failing: it does not work. A node with such a condition is not converged.
	Failing Health = "failing"
)

// Degrees lists them from best to worst.
var Degrees = []Health{Good, Unknown, Degraded, Failing}

// Worse reports whether h is worse than other.
func (h Health) Worse(other Health) bool {
	return slices.Index(Degrees, h) > slices.Index(Degrees, other)
}

// Subject names a condition. Scripts and alerts depend on these, so none is ever renamed.
type Subject string

// Those of one node.
const (
	Config       Subject = "config"
	Disk         Subject = "disk"
	Clock        Subject = "clock"
	Certificates Subject = "certificates"
	Runtime      Subject = "runtime"
	Kubelet      Subject = "kubelet"
	ControlPlane Subject = "control-plane"
	JoinSecrets  Subject = "join-secrets"
	Backups      Subject = "backups"
	Delivery     Subject = "update-files"
)

// Those of the cluster, as a node sees it.
const (
	APIWrites       Subject = "api-writes"
	Etcd            Subject = "etcd"
	DNS             Subject = "dns"
	FloatingAddress Subject = "floating-address"
	Addons          Subject = "addons"
	Settings        Subject = "settings"
	Updates         Subject = "updates"
)

// ClusterSubjects are the conditions that are not about one node.
var ClusterSubjects = []Subject{APIWrites, Etcd, DNS, FloatingAddress, Addons, Settings, Updates}

// Condition says whether one thing works. Its texts hold nothing that changes by itself, such as an age, since each change is written to the Node.
type Condition struct {
	Name   Subject `json:"name"`
	Health Health  `json:"health"`
	// Reason, Remedy and Since are empty while it is good. Since is when it got its Reason.
	Reason Reason    `json:"reason,omitempty"`
	Cause  string    `json:"cause,omitempty"`
	Remedy string    `json:"remedy,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Nodes are the other nodes that are at fault.
	Nodes []string `json:"nodes,omitempty"`
}

// Text is the cause and the remedy.
func (c Condition) Text() string { return strings.TrimSpace(c.Cause + " " + c.Remedy) }

// NotReady is the condition of a healthy kubelet whose Node is not Ready.
func NotReady(node string) Condition {
	return Condition{
		Name: Kubelet, Health: Degraded, Reason: "NodeNotReady", Cause: "The Node is not Ready, so it gets no pods.",
		Remedy: "If this lasts, `kubectl describe node " + node + "` says why. Most often it lacks a network plugin.",
	}
}

// Conditions have one entry for each subject that applies.
type Conditions []Condition

// Of returns the one about a subject, which is zero if there is none.
func (all Conditions) Of(name Subject) Condition {
	if i := slices.IndexFunc(all, func(c Condition) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return Condition{}
}

// Worst is their health as a whole. Of none, nothing is known.
func (all Conditions) Worst() Health {
	if len(all) == 0 {
		return Unknown
	}
	worst := Good
	for _, c := range all {
		if c.Health.Worse(worst) {
			worst = c.Health
		}
	}
	return worst
}

// Unwell are those that are not good.
func (all Conditions) Unwell() Conditions {
	return slices.DeleteFunc(slices.Clone(all), func(c Condition) bool { return c.Health == Good })
}

// Redacted returns a copy without any secret that a cause may have quoted.
func (all Conditions) Redacted() Conditions {
	redacted := slices.Clone(all)
	for i, c := range redacted {
		redacted[i].Cause, redacted[i].Remedy = Redact(c.Cause), Redact(c.Remedy)
	}
	return redacted
}

// Lines describe them for a person: the good ones together, and each other with its reason and its text, unless that is among said.
func (all Conditions) Lines(said ...string) (lines []string) {
	var good []string
	for _, c := range all {
		health := string(c.Health)
		if c.Reason != "" {
			health += " (" + string(c.Reason) + ")"
		}
		switch {
		case c.Health == Good:
			good = append(good, string(c.Name))
		case slices.Contains(said, c.Text()):
			lines = append(lines, fmt.Sprintf("%s is %s, as above.", c.Name, health))
		default:
			lines = append(lines, fmt.Sprintf("%s is %s: %s", c.Name, health, c.Text()))
		}
	}
	if len(good) > 0 {
		lines = append(lines, "Good: "+strings.Join(good, ", ")+".")
	}
	return lines
}

// Some joins the first few of names.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and others"
	}
	return strings.Join(names, ", ")
}

// Printable is for text that another node may have written, and that goes to an administrator's terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// PrintableLines is Printable for a text of several lines.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

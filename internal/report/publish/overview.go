package publish

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
)

// Unknown is the state of a node whose own word is missing, or too old to trust.
const Unknown api.Kind = "Unknown"

// The reasons for Unknown.
const (
	NodeSilent  api.Reason = "NodeSilent"
	NotReported api.Reason = "NotReported"
)

// Overview is what a cluster knows of its nodes. Its JSON form is for users' scripts.
type Overview struct {
	Nodes []Row `json:"nodes"`
}

// Row is one node.
type Row struct {
	Node         string `json:"node"`
	ControlPlane bool   `json:"controlPlane"`
	Ready        bool   `json:"ready"`
	// KubernetesVersion is the kubelet's.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	api.Decision
	Since             time.Time `json:"since,omitzero"`
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
	LastBackup        time.Time `json:"lastBackup,omitzero"`
}

// RowOf reads what a Node shows.
func RowOf(node corev1.Node) Row {
	// Any node may write these, and they go to an administrator's terminal.
	text := func(key string) string { return printable(node.Annotations[key]) }
	date := func(key string) time.Time {
		parsed, _ := time.Parse(time.RFC3339, node.Annotations[key])
		return parsed
	}
	row := Row{
		Node: node.Name, KubernetesVersion: printable(node.Status.NodeInfo.KubeletVersion),
		Decision: api.Decision{Kind: api.Kind(text(stateKey)), Reason: api.Reason(text(reasonKey)), Message: text(messageKey)},
		Since:    date(sinceKey), CertificateExpiry: date(expiryKey), LastBackup: date(lastBackupKey),
	}
	_, row.ControlPlane = node.Labels["node-role.kubernetes.io/control-plane"]
	var ready corev1.NodeCondition
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		ready = node.Status.Conditions[i]
	}
	row.Ready = ready.Status == corev1.ConditionTrue
	switch {
	case ready.Status == corev1.ConditionUnknown:
		row.Since = ready.LastTransitionTime.UTC()
		row.Decision = api.Decision{Kind: Unknown, Reason: NodeSilent, Message: "The cluster no longer hears from it. Check its power and network, then `status` on it."}
	case row.Kind == "":
		row.Decision = api.Decision{Kind: Unknown, Reason: NotReported, Message: "It has reported no state. It may run another provider; if not, see `status` on it."}
	}
	return row
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

// Converged reports whether there are nodes, and all are.
func (o Overview) Converged() bool {
	return len(o.Nodes) > 0 && !slices.ContainsFunc(o.Nodes, func(r Row) bool { return r.Kind != api.KindConverged })
}

// Blocked reports whether any node is.
func (o Overview) Blocked() bool {
	return slices.ContainsFunc(o.Nodes, func(r Row) bool { return r.Kind == api.KindBlocked })
}

// Text is a table, and below it what each node that is not converged says.
func (o Overview) Text() string {
	var text, messages strings.Builder
	date := func(t time.Time, layout string) string {
		if t.IsZero() {
			return "-"
		}
		return t.UTC().Format(layout)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NODE\tROLE\tREADY\tVERSION\tSTATE\tREASON\tNEXT EXPIRY\tLAST BACKUP (UTC)")
	for _, r := range o.Nodes {
		role, ready, reason := "worker", "no", "-"
		if r.ControlPlane {
			role = "controlplane"
		}
		if r.Ready {
			ready = "yes"
		}
		if r.Kind != api.KindConverged {
			reason = string(r.Reason)
			fmt.Fprintf(&messages, "%s: %s\n", r.Node, r.Message)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Node, role, ready, cmp.Or(r.KubernetesVersion, "-"), r.Kind, reason,
			date(r.CertificateExpiry, time.DateOnly), date(r.LastBackup, "2006-01-02 15:04"))
	}
	_ = table.Flush() // A Builder takes everything.
	if messages.Len() > 0 {
		text.WriteString("\n" + messages.String())
	}
	return text.String()
}

package publish

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/internal/api"
)

// Unknown is the state of a node whose own word is missing, or too old to trust.
const Unknown api.Kind = "Unknown"

// The reasons for Unknown.
const (
	NodeSilent  api.Reason = "NodeSilent"
	NotReported api.Reason = "NotReported"
	EtcdSilent  api.Reason = "EtcdSilent"
	NotStored   api.Reason = "NotStored"
)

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
	// Health is the worst of Conditions, which are the node's own and its view of the cluster's.
	Health     api.Health     `json:"health"`
	Conditions api.Conditions `json:"conditions,omitempty"`
	Revisions  api.Revisions  `json:"revisions,omitzero"`
}

// RowOf reads what a Node shows.
func RowOf(node corev1.Node) Row {
	text := func(key string) string { return api.Printable(node.Annotations[key]) }
	date := func(key string) time.Time {
		parsed, _ := time.Parse(time.RFC3339, node.Annotations[key])
		return parsed
	}
	row := Row{
		Node: node.Name, KubernetesVersion: api.Printable(node.Status.NodeInfo.KubeletVersion),
		Decision: api.Decision{Kind: api.Kind(text(stateKey)), Reason: api.Reason(text(reasonKey)), Message: text(messageKey)},
		Since:    date(sinceKey), CertificateExpiry: date(expiryKey), LastBackup: date(lastBackupKey),
	}
	if api.OfThisBoot(node) {
		row.Conditions = decoded(node.Annotations[conditionsKey])
		row.Revisions = api.Revisions{Settings: api.Revision(text(api.SettingsAnnotation)), File: api.Revision(text(fileKey)), FileDiffers: text(fileDiffersKey) != ""}
	}
	_, row.ControlPlane = node.Labels["node-role.kubernetes.io/control-plane"]
	var ready corev1.NodeCondition
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		ready = node.Status.Conditions[i]
	}
	row.Ready = ready.Status == corev1.ConditionTrue
	// A settled worker seldom reads its Node.
	if i := slices.IndexFunc(row.Conditions, func(c api.Condition) bool { return c.Name == api.Kubelet && c.Health == api.Good }); i >= 0 && !row.Ready {
		row.Conditions[i] = api.NotReady(node.Name)
	}
	row.Health = row.Conditions.Worst()
	switch {
	case api.HasResetMark(node):
		row.Ready = false
		row.overrule(*api.Blocked(api.WasReset, "It was reset. Reboot it or run `kairos-kubeadm apply` on it to have it join again; otherwise run `kubectl delete node %s`.", node.Name))
	case ready.Status == corev1.ConditionUnknown:
		message := "The cluster no longer hears from it. Check its power and network, then `status` on it."
		if row.Kind == api.KindBlocked || row.Kind == api.KindWait {
			// A control plane's kubelet falls silent with its own API server, while its status still comes through the others.
			message += " It last said: " + row.Message
		}
		row.overrule(api.Decision{Kind: Unknown, Reason: NodeSilent, Message: message})
		row.Since = ready.LastTransitionTime.UTC()
	case row.Kind == "":
		row.overrule(api.Decision{Kind: Unknown, Reason: NotReported, Message: "It has reported no state. It may run another provider; if not, see `status` on it."})
	}
	return row
}

// overrule puts what is known of a node in the place of its last word.
func (r *Row) overrule(decision api.Decision) {
	r.Decision, r.Since, r.Health, r.Conditions = decision, time.Time{}, api.Unknown, nil
}

// show puts the node's own status in that place, which is newer than its Node and needs no write.
func (r *Row) show(s api.Status) {
	r.Decision, r.Since, r.Health, r.Conditions = s.Decision, s.Since.UTC(), s.Conditions.Worst(), s.Conditions
	r.Details, r.Revisions = nil, cmp.Or(s.Revisions, r.Revisions)
}

func decoded(annotation string) (conditions api.Conditions) {
	if json.Unmarshal([]byte(annotation), &conditions) != nil {
		return nil
	}
	for i, c := range conditions {
		conditions[i] = api.Condition{
			Name: api.Subject(api.Printable(string(c.Name))), Health: api.Unknown, Reason: api.Reason(api.Printable(string(c.Reason))), Cause: api.Printable(c.Cause), Remedy: api.Printable(c.Remedy),
		}
		if slices.Contains(api.Degrees, c.Health) {
			conditions[i].Health = c.Health
		}
		for _, name := range c.Nodes {
			conditions[i].Nodes = append(conditions[i].Nodes, api.Printable(name))
		}
	}
	return conditions
}

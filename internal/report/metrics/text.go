// Package metrics offers a node's status to Prometheus. The names are for users' alerts, so none is ever renamed.
package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
)

// Text is a status in Prometheus's text format. No value depends on the clock, so the text changes only with the status.
func Text(s api.Status, release string) []byte {
	var p page
	p.gauge("info", "What the node is and runs.", labelled(1,
		"node", s.Node, "role", string(s.Role), "kubernetes_version", version(s.KubernetesVersion), "image_version", version(s.ImageVersion), "version", release))

	var states, concerns []string
	for _, kind := range []api.Kind{api.KindConverged, api.KindAct, api.KindWait, api.KindBlocked} {
		states = append(states, labelled(flag(s.Kind == kind), "state", string(kind)))
	}
	p.gauge("state", "1 for the state that the node is in.", states...)
	p.gauge("state_since_timestamp_seconds", "When the state or its reason last changed.", labelled(seconds(s.Since)))
	for _, concern := range s.Concerns {
		concerns = append(concerns, labelled(1, "state", string(concern.Kind), "reason", string(concern.Reason)))
	}
	// Two concerns may share a reason, and a repeated series spoils the whole page.
	slices.Sort(concerns)
	p.gauge("concern", "1 for each reason that the node is not converged.", slices.Compact(concerns)...)

	var conditions []string
	for _, c := range s.Conditions {
		for _, health := range api.Degrees {
			conditions = append(conditions, labelled(flag(c.Health == health), "name", string(c.Name), "health", string(health)))
		}
	}
	p.gauge("condition", "1 for the health that each condition has.", conditions...)
	if s.Etcd != nil {
		_, voters := s.Etcd.Votes()
		p.gauge("etcd_members", "How many of etcd's members vote.", labelled(int64(voters)))
		p.gauge("etcd_failures_tolerated", "How many more may fail before quorum is lost; negative once it is.", labelled(int64(s.Etcd.Tolerates)))
	}
	if r := s.Revisions; r.Settings != "" {
		p.gauge("revision_info", "The revisions that the node runs.", labelled(1, "settings", string(r.Settings), "file", string(r.File)))
	}
	if r := s.Repairs; r != nil {
		var counts []string
		for _, reason := range slices.Sorted(maps.Keys(r.Counts)) {
			counts = append(counts, labelled(int64(r.Counts[reason]), "reason", string(reason)))
		}
		last := r.Latest[len(r.Latest)-1]
		p.family("counter", "repairs_total", "How often the node has repaired itself.", counts...)
		p.gauge("last_repair_timestamp_seconds", "When it last did.", labelled(seconds(last.At), "reason", string(last.Reason), "lost", strconv.FormatBool(last.Lost != "")))
	}

	if s.NextExpiry != nil {
		p.gauge("certificate_expiry_timestamp_seconds", "When the first of the node's certificates expires.", labelled(seconds(s.NextExpiry.Expires), "name", s.NextExpiry.Name))
	}
	if b := s.Backup; b != nil {
		p.gauge("backup_timestamp_seconds", "When the node's newest backup was taken, or 0.", labelled(seconds(b.Created)))
		p.gauge("backup_scheduled", "1 unless scheduled backups are switched off.", labelled(flag(b.Scheduled)))
		p.gauge("backup_failed", "1 if the last attempt at a backup failed.", labelled(flag(b.Error != "")))
		if b.Uploaded != nil {
			p.gauge("backup_uploaded", "1 if the newest backup is in S3.", labelled(flag(*b.Uploaded)))
		}
	}
	if h := s.Hub; h != nil && !h.TokenExpires.IsZero() {
		p.gauge("hub_token_expiry_timestamp_seconds", "When the token that the hub holds expires.", labelled(seconds(h.TokenExpires)))
	}
	return p.Bytes()
}

type page struct{ bytes.Buffer }

func (p *page) gauge(name, help string, samples ...string) { p.family("gauge", name, help, samples...) }

func (p *page) family(kind, name, help string, samples ...string) {
	if len(samples) == 0 {
		return
	}
	name = "kairos_kubeadm_" + name
	fmt.Fprintf(p, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	for _, sample := range samples {
		fmt.Fprintln(p, name+sample)
	}
}

// labelled is a sample without its metric's name. labels are names and values in turn.
func labelled(value int64, labels ...string) string {
	if len(labels) == 0 {
		return fmt.Sprintf(" %d", value)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escape.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	return fmt.Sprintf("{%s} %d", strings.Join(pairs, ","), value)
}

func flag(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

func seconds(t time.Time) int64 { return max(0, t.Unix()) }

func version(v domain.Version) string {
	if v.IsZero() {
		return ""
	}
	return v.String()
}

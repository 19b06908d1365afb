// Package api is what a node says about itself. Its JSON form is for users' scripts.
package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/lazy"
)

// Status is a node's state. The embedded decision is the most pressing of Concerns.
type Status struct {
	Decision
	// Since is when State or Reason last changed.
	Since time.Time `json:"since,omitzero"`
	// LastError is that of the latest action that failed since the node was last converged.
	LastError string      `json:"lastError,omitempty"`
	Node      string      `json:"node,omitempty"`
	Role      domain.Role `json:"role,omitempty"`
	// KubernetesVersion is what the node runs; ImageVersion is what its image holds.
	KubernetesVersion domain.Version `json:"kubernetesVersion,omitzero"`
	ImageVersion      domain.Version `json:"imageVersion,omitzero"`
	Notes             []string       `json:"notes,omitempty"`
	Concerns          []Decision     `json:"concerns,omitempty"`
	// NextExpiry is the certificate of this node that expires first.
	NextExpiry *Certificate   `json:"nextExpiry,omitempty"`
	Backup     *BackupSummary `json:"backup,omitempty"`
	Addons     *AddonsSummary `json:"addons,omitempty"`
	GitOps     *GitOpsSummary `json:"gitops,omitempty"`
	Hub        *HubSummary    `json:"hub,omitempty"`
	// Health is the worst of Conditions.
	Health     Health       `json:"health,omitempty"`
	Conditions Conditions   `json:"conditions,omitempty"`
	Etcd       *EtcdSummary `json:"etcd,omitempty"`
	Revisions  Revisions    `json:"revisions,omitzero"`
	// Endpoint is where a member looks for its cluster.
	Endpoint string   `json:"endpoint,omitempty"`
	Repairs  *Repairs `json:"repairs,omitempty"`
	// ConfigRead is when the cloud-config that this status speaks of was read.
	ConfigRead time.Time `json:"configRead,omitzero"`
	// Rotation is nil on a node whose keys have never been replaced.
	Rotation *RotationSummary `json:"rotation,omitempty"`
	// Update and Delivery are nil on a node that takes no updates.
	Update   *UpdateSummary   `json:"update,omitempty"`
	Delivery *DeliverySummary `json:"delivery,omitempty"`
	// Spare is nil on a machine that has a role.
	Spare *SpareSummary `json:"spare,omitempty"`
	// BootID is set only in an answer of the node API.
	BootID string `json:"bootID,omitempty"`
}

// Redacted returns a copy without any secret that a message or an error may have quoted.
func (s Status) Redacted() Status {
	all := func(texts []string) (redacted []string) {
		for _, text := range texts {
			redacted = append(redacted, Redact(text))
		}
		return redacted
	}
	decision := func(d Decision) Decision {
		d.Message, d.Details = Redact(d.Message), all(d.Details)
		return d
	}
	s.Decision, s.LastError, s.Notes, s.Concerns = decision(s.Decision), Redact(s.LastError), all(s.Notes), slices.Clone(s.Concerns)
	for i, concern := range s.Concerns {
		s.Concerns[i] = decision(concern)
	}
	s.Conditions = s.Conditions.Redacted()
	if s.Update != nil {
		s.Update = new(*s.Update)
		s.Update.Message = Redact(s.Update.Message)
	}
	return s
}

// Passes reports whether the node is converged and, if strict, all its conditions are good.
func (s Status) Passes(strict bool) bool {
	return s.Kind == KindConverged && (!strict || s.Health == Good)
}

// Looked is false while the service has yet to look at the node, so that the status says nothing of it.
func (s Status) Looked() bool { return s.Reason != Starting && s.Reason != ServiceNotRunning }

// Has reports whether one of the concerns has a reason.
func (s Status) Has(reason Reason) bool {
	return slices.ContainsFunc(s.Concerns, func(d Decision) bool { return d.Reason == reason })
}

// Headed returns the status with these concerns, and with the one that best describes the node on top.
func (s Status) Headed(concerns []Decision) Status {
	s.Decision, s.Concerns = Headline(concerns), concerns
	if config := s.Conditions.Of(Config); s.Kind == KindConverged && config.Health.Worse(Good) {
		s.Message = "The node is a member of its cluster and matches the cloud-config that it last read."
	}
	return s
}

// Text is the status for a person.
func (s Status) Text(now time.Time) string {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%-11s %s\n", label, value) }
	describe := func(label string, decision Decision) {
		line(label, decision.Message)
		for _, detail := range decision.Details {
			line("", "- "+detail)
		}
	}
	headline := string(s.Kind)
	if s.Kind != KindConverged {
		headline += " (" + string(s.Reason) + ")"
	}
	if !s.Since.IsZero() {
		headline += fmt.Sprintf(" since %s, for %s", s.Since.Format(time.DateTime), max(0, now.Sub(s.Since)).Round(time.Second))
	}
	line("State:", headline)
	describe("", s.Decision)
	var said []string
	for _, concern := range s.Concerns {
		if said = append(said, concern.Message); concern.Message != s.Message {
			concern.Message = fmt.Sprintf("%s (%s): %s", concern.Kind, concern.Reason, concern.Message)
			describe("Also:", concern)
		}
	}
	if s.LastError != "" {
		line("Last error:", s.LastError)
	}
	for _, note := range s.Notes {
		line("Note:", note)
	}
	if len(s.Conditions) > 0 {
		describe("Health:", Decision{Message: string(s.Health), Details: s.Conditions.Lines(append(said, s.Notes...)...)})
	}
	if s.Etcd != nil {
		line("etcd:", s.Etcd.String())
	}
	for _, repair := range cmp.Or(s.Repairs, &Repairs{}).Latest {
		if repair.Lost != "" || now.Sub(repair.At) < repairsInText {
			line("Repair:", Day(repair.At)+": "+repair.Text())
		}
	}
	if s.NextExpiry != nil {
		line("Expiry:", "the next certificate, "+s.NextExpiry.Name+", on "+s.NextExpiry.Expires.Local().Format(time.DateTime))
	}
	if s.Backup != nil {
		line("Backup:", s.Backup.String())
	}
	if s.Addons != nil {
		line("Add-ons:", s.Addons.String())
	}
	if s.GitOps != nil {
		line("GitOps:", s.GitOps.String())
	}
	if s.Hub != nil {
		line("Hub:", s.Hub.String())
	}
	if s.Update != nil && s.Update.State != UpdateNone {
		line("Update:", s.Update.Message)
	}
	if s.Delivery != nil {
		line("Delivery:", s.Delivery.String())
	}
	if revisions := s.Revisions.String(); revisions != "" {
		line("Revisions:", revisions)
	}
	if s.Node != "" {
		line("Node:", s.identity())
	}
	if s.Kind == KindBlocked {
		line("Help:", s.Reason.Help())
	}
	return Redact(text.String())
}

// PlanText is the status as a list of what would happen.
func (s Status) PlanText() string {
	var text strings.Builder
	if len(s.Concerns) == 0 {
		text.WriteString("Nothing would change.\n")
	}
	for _, concern := range s.Concerns {
		fmt.Fprintf(&text, "%s (%s): %s\n", concern.Kind, concern.Reason, concern.Message)
		for _, detail := range concern.Details {
			fmt.Fprintf(&text, "  - %s\n", detail)
		}
	}
	for _, note := range s.Notes {
		fmt.Fprintf(&text, "Note: %s\n", note)
	}
	return Redact(text.String())
}

func (s Status) identity() string {
	parts := []string{s.Node}
	if s.Role != "" {
		parts = append(parts, "role "+string(s.Role))
	}
	if !s.KubernetesVersion.IsZero() {
		parts = append(parts, "Kubernetes "+s.KubernetesVersion.String())
	}
	if !s.ImageVersion.IsZero() && s.ImageVersion != s.KubernetesVersion {
		parts = append(parts, "image "+s.ImageVersion.String())
	}
	return strings.Join(parts, ", ")
}

var (
	bootstrapToken = lazy.Regexp(`\b([a-z0-9]{6})\.[a-z0-9]{16}\b`)
	hexKey         = lazy.Regexp(`(sha256:)?\b[0-9a-f]{64}\b`)
	urlPassword    = lazy.Regexp(`(://[^\s/:@"]*):[^\s/"]*@`)
)

// Redact hides what has the form of a bootstrap token, a certificate key or a password in a URL.
func Redact(text string) string {
	text = bootstrapToken.ReplaceAllString(text, "$1.REDACTED")
	text = urlPassword.ReplaceAllString(text, "$1:REDACTED@")
	return hexKey.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "sha256:") {
			return match
		}
		return "REDACTED"
	})
}

package api

import (
	"strings"
	"time"
)

// SiteReport is what a site tells its fleet. Sites and workstations may be of different releases, so it only ever grows.
type SiteReport struct {
	// Time is by the clock of Reporter, which is a control plane. The next report is due after IntervalSeconds.
	Time            time.Time `json:"time"`
	Reporter        string    `json:"reporter"`
	IntervalSeconds int64     `json:"intervalSeconds"`
	// Ring is the one whose offer the site takes.
	Ring string `json:"ring,omitempty"`
	// Machines is zero if the cluster could not be read.
	Machines int `json:"machines"`
	// Kubernetes has the kubelets' versions, and Image is the reporter's KAIROS_VERSION.
	Kubernetes []string `json:"kubernetes,omitempty"`
	Image      string   `json:"image,omitempty"`
	// State and Health are the worst of any machine, and Problem is the worst in words.
	State   Kind   `json:"state"`
	Health  Health `json:"health"`
	Problem string `json:"problem,omitempty"`
	// Update lists only machines with a problem.
	Update UpdateSummary `json:"update,omitzero"`
	// LastBackup is the newest of any machine, and CertificateExpiry the earliest.
	LastBackup        time.Time `json:"lastBackup,omitzero"`
	CertificateExpiry time.Time `json:"certificateExpiry,omitzero"`
}

// Tidied is small, printable and without secrets, whatever a machine has written into it.
func (r SiteReport) Tidied() SiteReport {
	const name, sentences, most = 64, 1000, 5
	short := func(text string, limit int) string {
		if text = Redact(Printable(text)); len(text) > limit {
			return strings.ToValidUTF8(text[:limit], "") + "…"
		}
		return text
	}
	r.Reporter, r.Ring, r.Image, r.Problem = short(r.Reporter, name), short(r.Ring, name), short(r.Image, name), short(r.Problem, sentences)
	r.State, r.Health = Kind(short(string(r.State), name)), Health(short(string(r.Health), name))
	versions, u := r.Kubernetes, r.Update
	r.Kubernetes = nil
	for _, version := range versions[:min(len(versions), most)] {
		r.Kubernetes = append(r.Kubernetes, short(version, name))
	}
	r.Update = UpdateSummary{
		State: UpdateState(short(string(u.State), name)), Serial: u.Serial, Applied: u.Applied, Paused: u.Paused, Message: short(u.Message, sentences),
	}
	for _, m := range u.Machines {
		if m.Problem != "" && len(r.Update.Machines) < most {
			r.Update.Machines = append(r.Update.Machines, UpdateMachine{
				Name: short(m.Name, name), Image: short(m.Image, name), State: short(m.State, name), Problem: short(m.Problem, sentences),
			})
		}
	}
	return r
}

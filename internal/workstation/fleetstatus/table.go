package fleetstatus

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"kairos-kubeadm/internal/api"
)

var headings = []string{"Site", "Ring", "State", "Kubernetes", "Image", "Update", "Last contact", "Backup age", "Next expiry"}

// cells go with headings.
func (v View) cells(s Site) []string {
	r := *cmp.Or(s.Report, &api.SiteReport{})
	contact, expiry := v.age(r.Time), ""
	if contact != "" {
		contact += " ago"
	}
	if !r.CertificateExpiry.IsZero() {
		expiry = r.CertificateExpiry.UTC().Format(time.DateOnly)
	}
	cells := []string{s.Name, s.Ring, string(s.State), strings.Join(r.Kubernetes, ","), r.Image, updateCell(r.Update), contact, v.age(r.LastBackup), expiry}
	for i, cell := range cells {
		cells[i] = cmp.Or(cell, "-")
	}
	return cells
}

func updateCell(u api.UpdateSummary) (cell string) {
	if u.Serial != 0 {
		cell = fmt.Sprint(u.State, " ", u.Serial)
	} else if u.State != api.UpdateNone {
		cell = string(u.State)
	}
	if u.Paused {
		cell += " (paused)"
	}
	return strings.TrimSpace(cell)
}

func (v View) age(at time.Time) string {
	const day = 24 * time.Hour
	switch age := max(v.Time.Sub(at), 0); {
	case at.IsZero():
		return ""
	case age < time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/day)
	}
}

// remark is what is wrong with a site or, failing that, what goes on there.
func (s Site) remark() string {
	switch r := s.Report; {
	case s.Problem != "" || r == nil:
		return s.Problem
	case r.Update.Serial > r.Update.Applied:
		return r.Update.Message
	case r.Ring != s.Ring:
		return fmt.Sprintf("It still takes the offer to the ring %q, until an update brings its new cloud-config.", r.Ring)
	}
	return ""
}

func (r Ring) String() string {
	switch {
	case r.Problem != "":
		return "Ring " + r.Name + ": " + r.Problem
	case r.Offered == 0:
		return "Ring " + r.Name + ": no offer."
	}
	return fmt.Sprintf("Ring %s: offered %d, applied at %d of %d.", r.Name, r.Offered, r.Applied, r.Sites)
}

func (v View) total() string {
	return fmt.Sprintf("Well: %d of %d sites.", v.countWell(), len(v.Sites))
}

// WriteTable writes one, and below it what is not well, and the rings.
func (v View) WriteTable(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.ToUpper(strings.Join(headings, "\t")))
	for _, site := range v.Sites {
		_, _ = fmt.Fprintln(table, strings.Join(v.cells(site), "\t"))
	}
	_ = table.Flush() // A Builder takes everything.
	text.WriteString("\n")
	for _, site := range v.Sites {
		if remark := site.remark(); remark != "" {
			fmt.Fprintf(&text, "%s: %s\n", site.Name, remark)
		}
	}
	for _, ring := range v.Rings {
		fmt.Fprintln(&text, ring)
	}
	_, err := fmt.Fprintln(w, text.String()+v.total())
	return err
}

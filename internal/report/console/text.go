package console

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
)

const (
	// Some terminals wrap after the 80th column even if the line ends there.
	width      = 79
	labelWidth = 14
	// mostItems is as many addresses or codes as anyone will read out.
	mostItems = 3
	// mostLines is for each row, and holds the longest name that a node can have.
	mostLines = 4
)

// text quotes no message, since those repeat what configs and other programs have said, and whoever passes by can read it.
func text(s api.Status, addresses []netip.Addr) string {
	advice, codes := advise(s, len(addresses) > 0)
	// With --noclear, as systemd starts it, agetty leaves the former texts above.
	const heading = "== This machine (if you see this more than once, read the lowest) "
	return heading + strings.Repeat("=", width-len(heading)) + "\n" +
		row("Name:", cmp.Or(s.Node, "none")) +
		row("Address:", cmp.Or(few(addresses), "none")) +
		spareRows(s.Spare) +
		row("State:", advice.state) +
		row("What to do:", advice.todo) +
		stickRow(s.Delivery) +
		row("Code:", few(codes)) +
		strings.Repeat("=", width) + "\n\n"
}

func stickRow(d *api.DeliverySummary) string {
	if d == nil || d.Stick == "" {
		return ""
	} else if d.Stick == api.StickReading {
		return row("USB stick:", "It is being read. Leave it in.")
	}
	for _, problem := range d.Problems {
		if problem.Way == api.ByStick {
			return row("USB stick:", "It could not be used ("+string(problem.Reason)+"). Take it out. "+call)
		}
	}
	return row("USB stick:", "It has been read. You can take it out.")
}

// spareRows have what support needs in order to make the stick.
func spareRows(spare *api.SpareSummary) string {
	if spare == nil {
		return ""
	}
	return row("Fleet:", spare.Fleet) + row("Serial no.:", cmp.Or(spare.SerialNumber, "none")) + row("MAC:", cmp.Or(few(spare.MACs), "none"))
}

func few[T any](items []T) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	texts = domain.Distinct(texts)
	return strings.Join(texts[:min(len(texts), mostItems)], ", ")
}

// row wraps a value beside its label, at spaces where it has any.
func row(label, value string) (lines string) {
	const room = width - labelWidth
	value = strings.Map(plain, value)
	for range mostLines {
		end := min(len(value), room)
		if space := strings.LastIndexByte(value[:min(len(value), room+1)], ' '); len(value) > room && space > 0 {
			end = space
		}
		lines += fmt.Sprintf("  %-*s%s\n", labelWidth-2, label, value[:end])
		if label, value = "", strings.TrimLeft(value[end:], " "); value == "" {
			break
		}
	}
	return lines
}

// plain keeps out agetty's escapes, which begin with a backslash, and all that a terminal would not print in one column.
func plain(r rune) rune {
	if r < ' ' || r > '~' || r == '\\' {
		return '?'
	}
	return r
}

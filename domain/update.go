package domain

import (
	"cmp"
	"slices"
	"time"
	_ "time/tzdata" // An image need not have the zones.
)

// The defaults of the `update` section.
const (
	DefaultUpdateInterval = 15 * time.Minute
	DefaultHealthTimeout  = 10 * time.Minute
)

// Update is the `update` section of `config`.
type Update struct {
	// Keys are minisign public keys. A file counts if one of them has signed it.
	Keys  []string `json:"keys"`
	Fleet string   `json:"fleet"`
	Site  string   `json:"site"`
	Ring  string   `json:"ring,omitempty"`

	// URL, with no slash at its end, or else S3 is where the site looks for files. CA is PEM, for URL.
	URL      string        `json:"url,omitempty"`
	CA       string        `json:"ca,omitempty"`
	S3       *S3           `json:"s3,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
	// BytesPerSecond limits a download from there. Zero is no limit.
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`

	// Window is nil where an update may begin at any time.
	Window        *Window       `json:"window,omitempty"`
	HealthTimeout time.Duration `json:"healthTimeout,omitempty"`
	// Workloads must be available, and those in IgnoredWorkloads need not be. Each is like shop/deployment/till.
	Workloads        []string `json:"workloads,omitempty"`
	IgnoredWorkloads []string `json:"ignoredWorkloads,omitempty"`
}

// Every is the time between two looks for a new file.
func (u Update) Every() time.Duration { return cmp.Or(u.Interval, DefaultUpdateInterval) }

// HealthLimit is how long a site may be unwell before its update is undone.
func (u Update) HealthLimit() time.Duration { return cmp.Or(u.HealthTimeout, DefaultHealthTimeout) }

// Redacted returns a copy that is safe to show.
func (u *Update) Redacted() *Update {
	if u == nil {
		return nil
	}
	shown := *u
	shown.S3 = BackupSettings{S3: u.S3}.Redacted().S3
	return &shown
}

// Window is the hours in which a site may be updated, by the clock on its wall.
type Window struct {
	// Days are those on which it opens. With none, it opens on each.
	Days []time.Weekday `json:"days,omitempty"`
	// Start and End are minutes after midnight. An End that is not after Start is on the next day.
	Start    int    `json:"start"`
	End      int    `json:"end"`
	TimeZone string `json:"timeZone"`
}

// Open reports whether a time is within the window. A nil one is always open, and one in an unknown zone never.
func (w *Window) Open(at time.Time) bool { return w == nil || w.Next(at).Equal(at) }

// Next is at if the window is open then, and otherwise when it next opens, in its zone. It is zero for an unknown zone.
func (w *Window) Next(at time.Time) time.Time {
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil {
		return time.Time{}
	}
	// By the minute, since a change to summer time may skip the start, or all of a window.
	const fortnight = 15 * 24 * time.Hour
	for next := at.In(zone); next.Sub(at) < fortnight; next = next.Truncate(time.Minute).Add(time.Minute) {
		if w.covers(next) {
			return next
		}
	}
	return time.Time{}
}

func (w *Window) covers(local time.Time) bool {
	opensOn := func(day time.Weekday) bool { return len(w.Days) == 0 || slices.Contains(w.Days, day) }
	minute, today := local.Hour()*60+local.Minute(), local.Weekday()
	if w.Start < w.End {
		return opensOn(today) && w.Start <= minute && minute < w.End
	}
	return opensOn(today) && w.Start <= minute || opensOn((today+6)%7) && minute < w.End
}

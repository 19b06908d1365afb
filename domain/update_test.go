package domain

import (
	"testing"
	"time"
)

func TestAWindowOpensByTheClockOnTheWall(t *testing.T) {
	night := &Window{Start: 22 * 60, End: 4 * 60, Days: []time.Weekday{time.Saturday}, TimeZone: "America/Chicago"}
	early := &Window{Start: 2*60 + 15, End: 3*60 + 30, TimeZone: "Europe/Berlin"}
	skipped := &Window{Start: 2 * 60, End: 3 * 60, Days: []time.Weekday{time.Sunday}, TimeZone: "Europe/Berlin"}
	for _, c := range []struct {
		name     string
		window   *Window
		at, next string
	}{
		{"just before", night, "2027-01-02T21:59:59-06:00", "2027-01-02T22:00:00-06:00"},
		{"at its start", night, "2027-01-02T22:00:00-06:00", "2027-01-02T22:00:00-06:00"},
		{"on the next day", night, "2027-01-03T03:59:30-06:00", "2027-01-03T03:59:30-06:00"},
		{"at its end", night, "2027-01-03T04:00:00-06:00", "2027-01-09T22:00:00-06:00"},
		{"early on its own day", night, "2027-01-02T03:00:00-06:00", "2027-01-02T22:00:00-06:00"},
		{"in those hours by UTC", night, "2027-01-02T23:00:00Z", "2027-01-02T22:00:00-06:00"},
		{"in summer", early, "2027-07-01T00:00:00Z", "2027-07-01T02:15:00+02:00"},
		{"when summer time skips its start", early, "2027-03-28T01:00:00+01:00", "2027-03-28T03:00:00+02:00"},
		{"when summer time skips all of it", skipped, "2027-03-27T12:00:00+01:00", "2027-04-04T02:00:00+02:00"},
		{"all of a day", &Window{Days: []time.Weekday{time.Sunday}, TimeZone: "UTC"}, "2027-01-03T23:59:00Z", "2027-01-03T23:59:00Z"},
	} {
		at, _ := time.Parse(time.RFC3339, c.at)
		want, _ := time.Parse(time.RFC3339, c.next)
		if got := c.window.Next(at); !got.Equal(want) || c.window.Open(at) != want.Equal(at) {
			t.Errorf("%s: it opens at %s, want %s; open: %t", c.name, got, want, c.window.Open(at))
		}
	}
	if now := time.Now(); !(*Window)(nil).Open(now) || (&Window{TimeZone: "Atlantis"}).Open(now) {
		t.Error("no window must be open, and one in an unknown zone closed")
	}
}

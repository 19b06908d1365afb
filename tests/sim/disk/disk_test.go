package disk

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWhatAPowerCutLeaves(t *testing.T) {
	const none = "no file"
	replace := func(d *Disk) *File {
		file := d.Write("/dir/temp", []byte("new"))
		_ = d.Rename("/dir/temp", "/dir/file")
		return file
	}
	for _, tt := range []struct {
		name       string
		do         func(*Disk)
		torn, lost string
	}{
		{"a write in place", func(d *Disk) { d.Write("/dir/file", []byte("new")) }, "", "old"},
		{"that is synced", func(d *Disk) { d.Sync(d.Write("/dir/file", []byte("new"))) }, "new", "new"},
		{"or long ago", func(d *Disk) { d.Write("/dir/file", []byte("new")); time.Sleep(writeback) }, "new", "new"},
		{"a rename", func(d *Disk) { replace(d) }, "", "old"},
		{"with only the content synced", func(d *Disk) { d.Sync(replace(d)) }, "new", "old"},
		{"with only the directory", func(d *Disk) { replace(d); d.Sync(d.Find("/dir")) }, "", ""},
		{"with both", func(d *Disk) { d.Sync(replace(d)); d.Sync(d.Find("/dir")) }, "new", "new"},
		{"a removal", func(d *Disk) { d.Remove("/dir") }, none, "old"},
	} {
		for fate, want := range map[Fate]string{Torn: tt.torn, Lost: tt.lost} {
			synctest.Test(t, func(t *testing.T) {
				d := New()
				d.Put("/dir/file", []byte("old"))
				tt.do(d)
				d.LosePower(func() Fate { return fate })
				if got := d.Content("/dir/file"); d.Has("/dir/file") != (want != none) || want != none && string(got) != want {
					t.Errorf("%s, with the fate %d: got %q, want %q", tt.name, fate, got, want)
				}
			})
		}
	}
}

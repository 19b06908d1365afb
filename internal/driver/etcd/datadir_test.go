package etcd

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"kairos-kubeadm/internal/machine/linux"
)

func TestEveryPartialLossIsFound(t *testing.T) {
	const first, second, third = "wal/0000000000000004-0000000000001000.wal", "wal/0000000000000005-0000000000002000.wal", "wal/0000000000000006-0000000000003000.wal"
	for _, tt := range []struct {
		name    string
		removed []string
		blanked map[string]int
		want    string
	}{
		{name: "whole"},
		{name: "an old log file is purged", removed: []string{first}},
		{name: "the directory", removed: []string{"."}, want: "member"},
		{name: "all that is in it", removed: []string{"wal", "snap"}, want: "member/wal"},
		{name: "the log's directory", removed: []string{"wal"}, want: "member/wal"},
		{name: "the log's files", removed: []string{first, second, third}, want: "member/wal/*.wal"},
		{name: "a log file between others", removed: []string{second}, want: "member/wal/0000000000000005-*.wal"},
		{name: "an empty log file", blanked: map[string]int{third: 0}, want: "member/" + third},
		{name: "a log file of zeros", blanked: map[string]int{third: 4096}, want: "member/" + third},
		{name: "the snapshots' directory", removed: []string{"snap"}, want: "member/snap/db"},
		{name: "an empty database", blanked: map[string]int{"snap/db": 0}, want: "member/snap/db"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			member, content := filepath.Join(dir, "member"), &fstest.MapFile{Data: []byte("\x04\x00\x00\x00\x00\x00\x00\x84 and so on")}
			// etcd keeps its next log file ready, and a copy of one that it has repaired.
			files := fstest.MapFS{first: content, second: content, third: content, "snap/db": content, "wal/0.tmp": {}, third + ".broken": {}}
			for name, size := range tt.blanked {
				files[name] = &fstest.MapFile{Data: make([]byte, size)}
			}
			if err := os.CopyFS(member, files); err != nil {
				t.Fatal(err)
			}
			for _, name := range tt.removed {
				if err := os.RemoveAll(filepath.Join(member, name)); err != nil {
					t.Fatal(err)
				}
			}
			if got := strings.TrimPrefix(Missing(linux.Disk, member, member+"/wal"), dir+"/"); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
			if got := Missing(linux.Disk, member, ""); strings.Contains(tt.want, "wal/") && got != "" {
				t.Errorf("with the log elsewhere, got %q", got)
			}
		})
	}
}

// unbornLog is how etcd 3.6.5 left its log when the power went during its first start.
const unbornLog = "0400000000000084" + "0804100000000000" +
	"1f00000000000081" + "080110c3d48ceb0e1a150898c7cae4d494f2bc2710dc85add6c0f5d6da840100" +
	"0e00000000000082" + "080510f4e3efb3031a04080010000000"

func unborn(t *testing.T, log []byte) bool {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "0000000000000000-0000000000000000.wal"), log, 0o600); err != nil {
		t.Fatal(err)
	}
	return Unborn(linux.Disk, dir)
}

func TestOnlyALogWithoutAnEntryIsUnborn(t *testing.T) {
	const zeros, entry = "0000000000000000", "0400000000000084" + "0802100000000000"
	for text, want := range map[string]bool{
		unbornLog + zeros + zeros: true, unbornLog: true,
		unbornLog + entry + zeros: false, zeros + zeros + zeros + zeros: false, unbornLog[:32] + zeros: false, "": false,
	} {
		if log, err := hex.DecodeString(text); err != nil || unborn(t, log) != want {
			t.Errorf("%s: want %t (%v)", text, want, err)
		}
	}
	if Unborn(linux.Disk, t.TempDir()) {
		t.Error("a log whose first file is purged counts as unborn")
	}
}

// FuzzUnborn checks that a log with a fourth record is never taken for empty, whatever follows.
func FuzzUnborn(f *testing.F) {
	f.Add([]byte{})
	start, _ := hex.DecodeString(unbornLog + "01")
	f.Fuzz(func(t *testing.T, rest []byte) {
		unborn(t, rest)
		if unborn(t, slices.Concat(start, rest)) {
			t.Error("it counts as unborn")
		}
	})
}

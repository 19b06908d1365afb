package etcd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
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
			if got := strings.TrimPrefix(Missing(member, member+"/wal"), dir+"/"); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
			if got := Missing(member, ""); strings.Contains(tt.want, "wal/") && got != "" {
				t.Errorf("with the log elsewhere, got %q", got)
			}
		})
	}
}

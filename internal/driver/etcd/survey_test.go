package etcd

import (
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestDiedOfItsData(t *testing.T) {
	const stack = "\n\ngoroutine 9 [running]:\ngo.etcd.io/bbolt.(*DB).freepages.func2()\n\t/go/bbolt/db.go:1204 +0x8d"
	for log, want := range map[string]bool{
		"panic: assertion failed: Page expected to be: 7" + stack:                                true,
		`{"level":"fatal","msg":"failed to read WAL","error":"walpb: crc mismatch"}`:             true,
		`{"level":"panic","msg":"failed to open database","error":"invalid database"}`:           true,
		`{"level":"panic","msg":"failed to commit","error":"no space left on device"}` + stack:   false,
		`{"level":"panic","msg":"failed to open database","error":"input/output error"}` + stack: false,
		`{"level":"fatal","msg":"discovery failed","error":"address already in use"}`:            false,
		`{"level":"fatal","msg":"discovery failed","error":"proto: Record: illegal tag 0"}`:      true,
		`{"level":"warn","msg":"slow","caller":"go.etcd.io/bbolt"}`:                              false,
	} {
		if got := DiedOfItsData(strings.Split(log, "\n")); got != want {
			t.Errorf("got %t for\n%s", got, log)
		}
	}
}

func TestAnAlarmCountsWhoeverHasRaisedIt(t *testing.T) {
	listed := []string{"etcdserver: no leader", (&pb.AlarmMember{MemberID: 12, Alarm: pb.AlarmType_NOSPACE}).String(), "memberID:123 alarm:NOSPACE ", "alarm:CORRUPT "}
	want := []Alarm{{Corrupt, "", 0}, {NoSpace, "cp1", 12}, {NoSpace, "", 123}}
	if got := alarmsIn(listed, []Report{{Name: "cp1", id: 12}}); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

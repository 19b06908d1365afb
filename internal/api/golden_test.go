package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/tests/golden"
)

func TestEveryFormStaysTheSame(t *testing.T) {
	day := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	blocked := Decision{Kind: KindBlocked, Reason: "SkippedMinor", Message: "Boot v1.34 first.", Details: []string{"A detail."}}
	full := Status{
		Decision: blocked, Concerns: []Decision{blocked, *Wait("LockHeld", "It is b's turn."), *Act("TakeBackup", "Taking a backup.")},
		Since: day, ConfigRead: day, LastError: "it failed", Notes: []string{"A note."}, Node: "a", Role: domain.RoleInit,
		KubernetesVersion: domain.Version{Major: 1, Minor: 33}, ImageVersion: domain.Version{Major: 1, Minor: 35},
		NextExpiry: &Certificate{Name: "apiserver", Expires: day},
		Backup:     &BackupSummary{Newest: "a.tar.gz", Created: day, Uploaded: new(false), Error: "the disk is full", UploadError: "S3 is away"},
		Addons:     &AddonsSummary{Applied: []string{"a"}, Overruled: []string{"b"}, Pending: []string{"c: apply"}, Failed: []string{"d: no"}},
		GitOps:     &GitOpsSummary{State: RunRunning, Job: "job-1", Commit: "abc", Tool: "helmfile", Error: "not yet"},
		Hub:        &HubSummary{State: HubPending, Server: "https://hub", Name: "shop", Error: "it is away"},
	}
	var all strings.Builder
	for _, s := range []Status{{Decision: Headline(nil)}, full} {
		encoded, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&all, "$ status\n%s\n$ plan\n%s\n$ status -o json\n%s\n\n", s.Text(day.Add(time.Minute)), s.PlanText(), encoded)
	}
	golden.Compare(t, "forms.txt", all.String())
}

func init() { time.Local = time.UTC }

func TestTheFormsOfAnUpdateStayTheSame(t *testing.T) {
	s := Status{
		Decision: Headline(nil),
		Update: &UpdateSummary{
			State: UpdateTrying, Serial: 21, Applied: 20, Paused: true, Message: "The update 21 is paused.", Image: "v20",
			Machines: []UpdateMachine{{Name: "till", Image: "v20", State: "Due", Problem: "it is not back in service"}},
		},
		Delivery: &DeliverySummary{
			Held: []int64{21}, Closed: 20, Stick: StickDone, Arriving: []Arrival{{Way: ByDownload, Serial: 22, Bytes: 250, Size: 1000}},
			Problems: []DeliveryProblem{{Way: ByStick, Reason: "CutShort", Message: "The file is cut short."}},
		},
	}
	encoded, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden.Compare(t, "update.txt", fmt.Sprintf("$ status\n%s\n$ status -o json\n%s\n", s.Text(time.Time{}), encoded))
}

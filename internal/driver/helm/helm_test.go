package helm

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/utils/command"
)

func TestAnErrorHoldsNoValue(t *testing.T) {
	release := Release{Name: "shop", Chart: domain.Chart{Values: "name: shop\ndb: {password: 'hu\"sh-1', pin: 90210, longer: 'hu\"sh-1-and-more'}\nkey: |\n  first-line\n  second-line\n"}}
	stderr := "level=WARN msg=noise\nError: UPGRADE FAILED: Secret \"shop\" is invalid: \"hu\\\"sh-1\" hu\"sh-1-and-more 90210\n\tsecond-line " +
		base64.StdEncoding.EncodeToString([]byte("first-line\nsecond-line\n"))
	got, _ := errors.AsType[*Error](explain(&command.Error{Cause: errors.New("exit status 1"), Stderr: stderr}, release))
	if want := `UPGRADE FAILED: Secret "shop" is invalid: "REDACTED" REDACTED REDACTED REDACTED REDACTED`; got.Message != want || !got.Invalid {
		t.Errorf("got %+v, want %s", got, want)
	}
	if got := explain(&command.Error{Cause: errors.New("still running after 5m0s"), Stderr: "90210"}, release); !strings.HasSuffix(got.Error(), "still running after 5m0s") {
		t.Errorf("a run without last words gives %v", got)
	}
}

func TestTheGoodRevision(t *testing.T) {
	for statuses, want := range map[string]int{
		"": 0, "pending-install": 0, "failed failed": 0, "superseded deployed pending-upgrade": 2, "superseded superseded pending-upgrade": 2, "deployed superseded failed": 1,
	} {
		var history History
		for i, status := range strings.Fields(statuses) {
			history = append(history, Revision{Number: i + 1, Status: Status(status)})
		}
		if got := history.Good(); got != want {
			t.Errorf("%s gives %d, want %d", statuses, got, want)
		}
	}
}

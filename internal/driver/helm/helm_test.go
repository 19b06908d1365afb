package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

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

func TestMarkingARevisionFailedKeepsTheRest(t *testing.T) {
	record := func(revision string) corev1.Secret {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		if _, err := packer.Write([]byte(revision)); errors.Join(err, packer.Close()) != nil {
			t.Fatal(err)
		}
		secret := corev1.Secret{Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())}}
		secret.Labels = map[string]string{"status": "pending-rollback"}
		return secret
	}
	const revision = `{"config":{"id":12345678901234567890},"info":{"notes":"é","status":"%s"},"unknown":[null]}` + "\n"
	marked := record(fmt.Sprintf(revision, PendingRollback))
	if err := MarkFailed(&marked); err != nil {
		t.Fatal(err)
	}
	if want := record(fmt.Sprintf(revision, Failed)); !bytes.Equal(marked.Data["release"], want.Data["release"]) || marked.Labels["status"] != "failed" {
		t.Errorf("got %s with %v, want %s", marked.Data["release"], marked.Labels, want.Data["release"])
	}
	for i, damaged := range []corev1.Secret{{}, record("null"), record(`{"info":null}`), record("{")} {
		if MarkFailed(&damaged) == nil {
			t.Errorf("damaged record %d was marked", i)
		}
	}
}

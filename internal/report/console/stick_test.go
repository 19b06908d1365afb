package console

import (
	"strings"
	"testing"

	"kairos-kubeadm/internal/api"
)

func TestTheScreenSaysWhatToDoWithAStick(t *testing.T) {
	problem := func(way api.Way) []api.DeliveryProblem {
		return []api.DeliveryProblem{{Way: way, Reason: "OtherArchitecture", Message: "hush"}}
	}
	for words, delivery := range map[string]api.DeliverySummary{
		"Leave it in":                      {Stick: api.StickReading, Problems: problem(api.ByStick)},
		"You can take it out":              {Stick: api.StickDone, Problems: problem(api.ByDownload)},
		"(OtherArchitecture). Take it out": {Stick: api.StickDone, Problems: problem(api.ByStick)},
	} {
		s := statusOf()
		s.Delivery = &delivery
		if got := text(s, oneAddress); !strings.Contains(got, words) || strings.Contains(got, "hush") || strings.Count(stickRow(&delivery), "\n") > 2 {
			t.Errorf("got\n%s", got)
		}
	}
	if got := stickRow(&api.DeliverySummary{Held: []int64{20}}); got != "" {
		t.Errorf("without a stick: %s", got)
	}
}

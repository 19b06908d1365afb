package startup

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"kairos-kubeadm/utils/retry"
)

func TestTheFirstCollectionBringsBackTheUsualPace(t *testing.T) {
	runtime.GC()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	if err := retry.Until(t.Context(), time.Minute, time.Millisecond, func(context.Context) error {
		if metrics.Read(percent); percent[0].Value.Uint64() != 100 && os.Getenv("GOGC") == "" {
			return errors.New("the collector is still held back")
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestOperationGoesOnFromTheStageThatItHasEntered(t *testing.T) {
	failed := errors.New("failed")
	for _, tt := range []struct {
		name   string
		stored int
		// trouble is the first step that fails.
		trouble     string
		interrupted bool
		want        string
	}{
		{"from the start", 0, "", false, "store1 run1 store2 run2 store3 run3"},
		{"after a power cut", 2, "", false, "store2 run2 store3 run3"},
		{"a position that cannot be stored", 0, "store2", false, "store1 run1 store2"},
		{"a failure", 2, "run2", false, "store2 run2 undo2"},
		{"an interruption", 2, "run2", true, "store2 run2"},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		var steps []string
		step := func(verb string, stage int) error {
			if steps = append(steps, fmt.Sprint(verb, stage)); steps[len(steps)-1] != tt.trouble {
				return nil
			} else if tt.interrupted {
				interrupt()
			}
			return failed
		}
		var operation Operation[int]
		for stage := 1; stage <= 3; stage++ {
			operation = append(operation, Stage[int]{
				Enter: func(at *int) { *at = stage }, Entered: func(at int) bool { return at >= stage },
				Run:  func(context.Context) error { return step("run", stage) },
				Undo: func(_ context.Context, cause error) error { return errors.Join(cause, step("undo", stage)) },
			})
		}
		err := operation.Resume(ctx, tt.stored, func(change func(*int)) error { change(&tt.stored); return step("store", tt.stored) })
		if got := strings.Join(steps, " "); got != tt.want || errors.Is(err, failed) != (tt.trouble != "") {
			t.Errorf("%s: got %q and %v, want %q", tt.name, got, err, tt.want)
		}
		interrupt()
	}
}

package concern

import (
	"context"
	"errors"
	"fmt"
)

// Step is one change to the host.
type Step struct {
	Name  string
	Apply func(context.Context) error
}

// ApplySteps makes every change that it can, and reports the rest.
func ApplySteps(ctx context.Context, steps []Step) (failures error) {
	for _, step := range steps {
		if err := step.Apply(ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", step.Name, err))
		}
	}
	return failures
}

// StepNames says what steps would do.
func StepNames(steps []Step) (names []string) {
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return names
}

package engine

import "context"

// Stage is a part of an operation. S is the stored state.
type Stage[S any] struct {
	// Enter, if set, is stored and synced before Run. Entered tells that from a stored state.
	Enter   func(*S)
	Entered func(S) bool
	// Run can be run again from its start. It may be nil.
	Run func(context.Context) error
	// Undo, if set, deals with a failure of Run, and its result stands for Run's. An interruption is no failure.
	Undo func(ctx context.Context, cause error) error
}

// Operation is work that outlasts a power cut.
type Operation[S any] []Stage[S]

// Resume goes on from the last stage that state has entered, or else from the first. remember syncs a change to the state.
func (o Operation[S]) Resume(ctx context.Context, state S, remember func(func(*S)) error) error {
	from := 0
	for i, stage := range o {
		if stage.Entered != nil && stage.Entered(state) {
			from = i
		}
	}
	for _, stage := range o[from:] {
		if stage.Enter != nil {
			if err := remember(stage.Enter); err != nil {
				return err
			}
		}
		if stage.Run == nil {
			continue
		}
		if err := stage.Run(ctx); err != nil && stage.Undo != nil && ctx.Err() == nil {
			return stage.Undo(ctx, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

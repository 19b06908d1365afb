package terminal

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
)

// Runner is a command's work.
type Runner = func(*cobra.Command, []string) error

// Interruptible has a signal end the command's context.
func Interruptible(run Runner) Runner {
	return func(command *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		// A second signal ends the process at once.
		context.AfterFunc(ctx, stop)
		command.SetContext(ctx)
		return run(command, args)
	}
}

// Confirmed asks whether to go on in spite of a consequence.
func Confirmed(command *cobra.Command, consequence string) bool {
	command.PrintErr(consequence + " Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-command.Context().Done():
		return false
	}
}

// Progress shows lines that several machines may give at once. A line about the whole has no machine.
func Progress(command *cobra.Command) func(machine, line string) {
	var mu sync.Mutex
	return func(machine, line string) {
		mu.Lock()
		defer mu.Unlock()
		if machine != "" {
			line = machine + ": " + line
		}
		command.PrintErrln(strings.TrimSpace(line))
	}
}

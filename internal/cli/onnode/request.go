package onnode

import (
	"bufio"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
)

// submit has the service carry out a request. Only Ctrl-C cancels it: one whose command is killed or loses its terminal goes on.
func submit(command *cobra.Command, request api.Request) (api.Outcome, error) {
	signal.Reset(syscall.SIGTERM)
	// The work may itself cut the connection, by giving up the floating address. A script still gets its exit code.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	return ThisNode(command).Submit(command.Context(), request, api.Terminal{
		Say: func(line string) { command.PrintErrln(line) },
		Ask: func(consequence string) bool { return confirmed(command, consequence) },
	})
}

func confirmed(command *cobra.Command, consequence string) bool {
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

package onnode

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/cli/terminal"
	"kairos-kubeadm/internal/workstation/remote"
)

// order is how a command goes to several machines.
type order int

const (
	together order = iota
	// inTurn takes the control planes first, and stops at the first machine that answers and fails. workersFirst is the same, backwards.
	inTurn
	workersFirst
	// anyOne runs it on the first that answers, and onlyOne needs it named.
	anyOne
	onlyOne
)

// reach is what a command does from a workstation.
type reach struct {
	order order
	// controlPlanes has --all leave the workers out.
	controlPlanes bool
	// table, if set, is the text for several machines.
	table func(*cobra.Command, []answer) error
	// whole, if set, is run once with all the machines, in the place of the command's own work.
	whole func(*cobra.Command, []*remote.Node, []string) error
	// ownWay, if set, reports whether a call without --node or --all finds its cluster by itself, and so needs no node.
	ownWay func(args []string) bool
	// check, if set, refuses what makes no sense from afar.
	check func(args []string, several bool) error
}

// answer is one of several machines'. Its JSON form is for users' scripts.
type answer struct {
	api.Machine
	// OK is whether the command's exit code would be 0 there. Error is set if it has no Result, or says why not.
	OK     bool            `json:"ok"`
	Error  string          `json:"error,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

type farKey struct{}

// far is the machine that a command is meant for, or nil for this one.
func far(command *cobra.Command) *remote.Node {
	node, _ := command.Context().Value(farKey{}).(*remote.Node)
	return node
}

// anywhere gives a command --node and --all. Its work must ask far, and do on this machine only what needs root.
func anywhere(command *cobra.Command, how reach) *terminal.SiteFlags {
	site, flags, run := new(terminal.SiteFlags), command.Flags(), command.RunE
	site.Add(command)
	names := flags.StringArray("node", nil, "from a workstation: the `machine` to do this on, by its name or address")
	all := flags.Bool("all", false, map[bool]string{false: "from a workstation: every machine", true: "from a workstation: the control planes"}[how.controlPlanes])
	flags.Lookup("all").Hidden = how.order == onlyOne
	command.MarkFlagsMutuallyExclusive("node", "all")
	command.Annotations = map[string]string{guardsItself: "yes"}
	command.RunE = terminal.Interruptible(func(command *cobra.Command, args []string) error {
		if err := terminal.RefuseEmpty(command, append([]string{"kubeconfig", "context"}, terminal.PlaceFlagNames...)...); err != nil {
			return err
		} else if slices.Contains(*names, "") {
			return terminal.WrongCall{Err: errors.New("--node is empty")}
		} else if unnamed := len(*names) == 0 && !*all; unnamed && how.ownWay != nil && how.ownWay(args) {
			return run(command, args)
		} else if unnamed {
			return onThisNode(command, args, run)
		}
		several := *all || len(*names) > 1
		if several && how.order == onlyOne {
			return terminal.WrongCall{Err: fmt.Errorf("%s is for one machine; name it with --node", command.Name())}
		} else if how.check != nil {
			if err := how.check(args, several); err != nil {
				return terminal.WrongCall{Err: err}
			}
		}
		nodes, err := find(command, site, *names, how)
		switch {
		case err != nil:
			return err
		case how.whole != nil:
			return how.whole(command, nodes, args)
		case how.order == anyOne:
			nodes = slices.DeleteFunc(nodes, func(node *remote.Node) bool { return several && slices.Contains(args, node.Name) })
			first, err := firstToAnswer(command.Context(), nodes)
			if nodes = []*remote.Node{first}; err != nil {
				return err
			}
		case several:
			return how.onEach(command, nodes, args, run)
		}
		command.SetContext(context.WithValue(command.Context(), farKey{}, nodes[0]))
		return run(command, args)
	})
	return site
}

func onThisNode(command *cobra.Command, args []string, run terminal.Runner) error {
	flags := command.Flags()
	for _, name := range slices.Concat(terminal.PlaceFlagNames, []string{"kubeconfig", "context", "via"}) {
		if flags.Changed(name) && flags.Lookup("cluster") != nil && (name == "kubeconfig" || name == "context") {
			return terminal.WrongCall{Err: errors.New("--kubeconfig and --context need --cluster, --node or --all")}
		} else if flags.Changed(name) {
			return terminal.WrongCall{Err: fmt.Errorf("--%s needs --node or --all", name)}
		}
	}
	if err := needsNode(); err != nil {
		return fmt.Errorf("%w; from a workstation, add --node or --all", err)
	}
	return run(command, args)
}

func find(command *cobra.Command, flags *terminal.SiteFlags, names []string, how reach) (nodes []*remote.Node, err error) {
	addresses := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !remote.IsAddress(name) })
	site, err := flags.Open(addresses...)
	if err != nil {
		return nil, err
	}
	roster, err := site.Find(command.Context())
	switch {
	case remote.IsRefusal(err), err != nil && len(roster.Machines) == 0 && len(addresses) == 0:
		return nil, err
	case len(names) > 0:
		roster.Machines = nil
	case err != nil:
		command.PrintErrf("warning: %v. These are the machines that this workstation remembers.\n", err)
	case roster.Stale:
		command.PrintErrln("warning: the Kubernetes API does not answer, so these are the machines as last seen.")
	}
	for _, name := range names {
		m, err := site.Named(command.Context(), name)
		if err != nil {
			return nil, err
		} else if !slices.Contains(roster.Machines, m) {
			roster.Machines = append(roster.Machines, m)
		}
	}
	api.ControlPlanesFirst(roster.Machines)
	for _, m := range roster.Machines {
		if m.ControlPlane || !how.controlPlanes || len(names) > 0 {
			nodes = append(nodes, site.Node(m))
		}
	}
	if how.order == workersFirst {
		slices.Reverse(nodes)
	}
	if len(nodes) == 0 {
		return nil, errors.New("no control plane is known; name one with --node")
	}
	return nodes, nil
}

func firstToAnswer(ctx context.Context, nodes []*remote.Node) (*remote.Node, error) {
	failures := errors.New("no other control plane answers")
	for _, node := range nodes {
		_, err := node.Status(ctx)
		if err == nil {
			return node, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// onEach runs the command once for each machine, as if that had been the only one.
func (how reach) onEach(command *cobra.Command, nodes []*remote.Node, args []string, run terminal.Runner) error {
	format := command.Flags().Lookup("output").Value.(*terminal.OutputFormat)
	asJSON := format.JSON()
	if how.table != nil {
		_ = format.Set("json") // It is one of the two.
	}
	var mu sync.Mutex
	answers, stdin := make([]answer, len(nodes)), bufio.NewReader(command.InOrStdin())
	one := func(i int, node *remote.Node) {
		var result bytes.Buffer
		own, stderr := &cobra.Command{}, prefixed{&mu, command.ErrOrStderr(), node.Label()}
		own.SetContext(context.WithValue(command.Context(), farKey{}, node))
		own.SetIn(stdin)
		own.SetErr(stderr)
		if own.SetOut(prefixed{&mu, command.OutOrStdout(), node.Label()}); format.JSON() {
			own.SetOut(&result)
		}
		err := run(own, args)
		if answers[i] = (answer{Machine: node.Machine, OK: err == nil, Result: result.Bytes()}); err != nil && !errors.As(err, new(terminal.ExitError)) {
			if answers[i].Error = err.Error(); !format.JSON() {
				own.PrintErrln("error:", err)
			}
		}
	}
	if how.order == together {
		remote.Each(nodes, one)
	} else {
		oneByOne(command, nodes, answers, one)
	}
	var err error
	if asJSON {
		err = terminal.WriteJSON(command.OutOrStdout(), map[string][]answer{"machines": answers})
	} else if how.table != nil {
		err = how.table(command, answers)
	}
	if err == nil && slices.ContainsFunc(answers, func(a answer) bool { return !a.OK }) {
		return terminal.ExitError{Code: terminal.ExitFailure}
	}
	return err
}

func oneByOne(command *cobra.Command, nodes []*remote.Node, answers []answer, one func(int, *remote.Node)) {
	var stop error
	for i, node := range nodes {
		err := stop
		if err == nil {
			_, err = node.Status(command.Context())
		}
		if err != nil {
			answers[i] = answer{Machine: node.Machine, Error: err.Error()}
			command.PrintErrf("%s: error: %v\n", node.Label(), err)
		} else if one(i, node); !answers[i].OK {
			stop = fmt.Errorf("it was left alone, because this failed on %s", node.Label())
		}
	}
}

// prefixed starts each line with a machine's name. What is written at once stays together.
type prefixed struct {
	mu   *sync.Mutex
	to   io.Writer
	name string
}

func (p prefixed) Write(data []byte) (int, error) {
	var text strings.Builder
	for line := range strings.Lines(string(data)) {
		text.WriteString(p.name + ": " + line)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := io.WriteString(p.to, text.String())
	return len(data), err
}

// show prints a result's text. Another machine's may not steer the terminal.
func show(command *cobra.Command, text string) error {
	if far(command) != nil {
		text = api.PrintableLines(text)
	}
	_, err := io.WriteString(command.OutOrStdout(), text)
	return err
}

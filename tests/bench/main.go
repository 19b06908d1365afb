// Command bench times the product against a plain script in the lab, and prints
// one line for each figure: its name, the median, and how that came about.
// A missed target is marked; only a run that could not be measured fails.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

var (
	rounds  = flag.Int("rounds", 3, "how often each side runs")
	only    = flag.String("only", "", "single, cluster or fleet, to leave out the others")
	side    = flag.String("side", "", "product or baseline, to run that alone and print no ratio")
	journal = flag.String("journal", "", "a directory for each run's journals and pod logs, to see where the time goes")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	measured := samples{}
	err := measure(ctx, measured)
	measured.print(os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context, measured samples) error {
	if (*only == "" || *only == fleetTrial) && *side != baseline.name {
		if err := measureFleet(ctx, measured); err != nil {
			return fmt.Errorf("%s: %w", fleetTrial, err)
		}
	}
	for round := range *rounds {
		for _, kind := range []trial{singleNode, wholeCluster} {
			for _, who := range []contender{product, baseline} {
				if *only != "" && *only != kind.name || *side != "" && *side != who.name {
					continue
				}
				r := &run{ctx: ctx, who: who, name: fmt.Sprintf("%s-%s-%d", kind.name, who.name, round+1), last: round == *rounds-1, measured: measured}
				if err := r.in(kind); err != nil {
					return fmt.Errorf("%s: %w", r.name, err)
				}
			}
		}
	}
	return nil
}

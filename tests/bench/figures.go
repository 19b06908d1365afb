package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A figure is the product's median, over the baseline's if it is a ratio.
type figure struct {
	name   string
	ratio  bool
	target float64
}

var (
	firstBoot       = figure{"first-boot-ratio", true, 0.7}
	clusterBoot     = figure{"cluster-ratio", true, 0.7}
	reboot          = figure{"reboot-ratio", true, 1.05}
	bootBlocked     = figure{"boot-blocked-ms", false, 300}
	pluginTime      = figure{"plugin-ms", false, 25}
	firstPluginTime = figure{"plugin-new-image-ms", false, 25}
	idleMemory      = figure{"idle-rss-mb", false, 35}
	binarySize      = figure{"binary-mb", false, 32}
	workerRequests  = figure{"worker-requests-per-minute", false, 1}
	fleetTime       = figure{"fleet-generate-s", false, 60}
	fleetCPU        = figure{"fleet-generate-cpu-s", false, 120}

	figures = []figure{firstBoot, clusterBoot, reboot, bootBlocked, pluginTime, firstPluginTime, idleMemory, binarySize, workerRequests, fleetTime, fleetCPU}
)

type series struct {
	figure figure
	who    string
}

type samples map[series][]float64

func (s samples) print(w io.Writer) {
	for _, f := range figures {
		ours, theirs := s[series{f, product.name}], s[series{f, baseline.name}]
		if len(ours) == 0 || f.ratio && len(theirs) == 0 {
			continue
		}
		value, method := median(ours), "runs: "+list(ours)
		if f.ratio {
			value /= median(theirs)
			method = fmt.Sprintf("seconds: %s; baseline: %s", list(ours), list(theirs))
		}
		verdict := "met"
		if value > f.target {
			verdict = "MISSED"
		}
		fmt.Fprintf(w, "%s %.2f (target %g, %s; %s)\n", f.name, value, f.target, verdict, method)
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func list(values []float64) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprintf("%.1f", value)
	}
	return strings.Join(texts, " ")
}

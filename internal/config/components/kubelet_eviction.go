package components

import (
	"strconv"
	"strings"
	"time"
)

const memorySignal = "memory.available"

var (
	// diskSignals have a hard threshold by default.
	diskSignals = []string{"nodefs.available", "nodefs.inodesFree", "imagefs.available"}
	signals     = append([]string{
		memorySignal, "pid.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree", "allocatableMemory.available",
	}, diskSignals...)
)

func (k kubelet) checkEviction() {
	for _, name := range []string{"evictionHard", "evictionSoft", "evictionSoftGracePeriod", "evictionMinimumReclaim"} {
		for _, item := range k.get(name).all() {
			k.oneOf(item, item.name, signals)
			if name == "evictionSoftGracePeriod" {
				if period, err := time.ParseDuration(item.text); err != nil || period < 0 {
					k.dies(k.Quote(item.text)+" is not a period", "write it like 90s", item)
				}
			} else if !isThreshold(item.text, name == "evictionMinimumReclaim") {
				k.dies(k.Quote(item.text)+" is not an amount that can be used here", "write one above zero, such as 200Mi, or a share up to 100%", item)
			}
		}
	}
	for _, item := range k.get("evictionSoft").all() {
		if off := item.text == "0%" || item.text == "100%"; !off && k.get("evictionSoftGracePeriod").key(item.name) == nil {
			k.dies("the soft threshold "+k.Quote(item.name)+" has no grace period", "add it to evictionSoftGracePeriod", item, nil)
		}
	}
	k.adviseOnThresholds()
}

// isThreshold follows the kubelet, for which 0% switches a threshold off, and 0 is only good as an amount to reclaim.
func isThreshold(text string, reclaim bool) bool {
	if number, isShare := strings.CutSuffix(text, "%"); isShare {
		share, err := strconv.ParseFloat(number, 32)
		return err == nil && (reclaim && share > 0 || !reclaim && share >= 0 && share <= 100)
	}
	amount, ok := quantity(text)
	return ok && (amount.Sign() > 0 || reclaim && amount.IsZero())
}

func (k kubelet) adviseOnThresholds() {
	hard := k.get("evictionHard")
	if len(hard.all()) == 0 || !hard.flag && k.get("mergeDefaultEvictionSettings").is(true) {
		return
	}
	var lost []string
	for _, signal := range append([]string{memorySignal}, diskSignals...) {
		if hard.key(signal) == nil {
			lost = append(lost, signal)
		}
	}
	if fix := "list those too, with 0% for one that is meant to be off"; len(lost) > 0 {
		if !k.OlderThan(33) && !hard.flag {
			fix = "set mergeDefaultEvictionSettings: true, or " + fix
		}
		k.warn(hard, "this replaces all of the kubelet's default thresholds, so nothing guards "+strings.Join(lost, ", "), fix)
	}
}

package kubelet

import (
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"kairos-kubeadm/internal/base/paths"
	"kairos-kubeadm/internal/machine"
)

// EvictionReserve is the free space below which the kubelet evicts pods, where its files and the images share a disk of this size.
func EvictionReserve(disk machine.Disk, total int64) (reserve int64) {
	var config struct {
		Hard  map[string]string `yaml:"evictionHard"`
		Soft  map[string]string `yaml:"evictionSoft"`
		Merge bool              `yaml:"mergeDefaultEvictionSettings"`
	}
	_ = yaml.Unmarshal(disk.Content(paths.KubeletConfig), &config) // Then the defaults count.
	for signal, threshold := range map[string]string{"nodefs.available": "10%", "imagefs.available": "15%"} {
		if own, set := config.Hard[signal]; set || config.Hard != nil && !config.Merge {
			threshold = own
		}
		reserve = max(reserve, bytesOf(threshold, total), bytesOf(config.Soft[signal], total))
	}
	return reserve
}

func bytesOf(threshold string, total int64) int64 {
	if share, isShare := strings.CutSuffix(threshold, "%"); isShare {
		// To the kubelet, 100% is none too.
		if percent, err := strconv.ParseFloat(share, 64); err == nil && percent < 100 {
			return int64(float64(total) * percent / 100)
		}
		return 0
	}
	quantity, _ := resource.ParseQuantity(threshold) // Zero for none.
	return quantity.Value()
}

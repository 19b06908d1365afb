package fleet

import "kairos-kubeadm/internal/workstation/generate"

// GenerateSpare writes the cloud-config of the fleet's spare machines. It needs no site's secrets.
func (f Fleet) GenerateSpare(o Options) (generate.Result, error) {
	if len(f.Problems) > 0 {
		return generate.Result{Findings: f.Findings}, nil
	}
	return generate.Spare(f.file, f.Keys, generate.Options{Source: f.Path, Identity: o.Identity, Check: o.Check})
}

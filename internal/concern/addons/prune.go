package addons

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"kairos-kubeadm/internal/config/manifest"
)

// prune deletes what the add-on once had, unless it or another add-on still has it.
func prune(ctx context.Context, server *server, addon string, cluster record, wanted []manifest.Ref, unknown string) (problems []problem) {
	kept := slices.Clone(wanted)
	for name, other := range cluster {
		if name != addon {
			kept = append(kept, other.Objects...)
		}
	}
	for _, ref := range slices.Backward(cluster[addon].Objects) {
		if ref.HoldsData() || slices.Contains(kept, ref) {
			continue
		}
		if unknown != "" {
			return []problem{{Object: ref, Message: "it is not deleted until " + unknown + " can be read, to which it may have moved"}}
		}
		if err := server.deleteUnless(ctx, ref, kept); err != nil {
			problems = append(problems, problem{Object: ref, Message: "it cannot be deleted: " + err.Error()})
			if errors.Is(err, context.DeadlineExceeded) {
				break
			}
		}
	}
	return problems
}

// wanted lists the objects of all the node's add-ons, also of those that the cluster does not have yet.
// unknown names a source that cannot be read, if there is one.
func (n Node) wanted() (refs []manifest.Ref, unknown string) {
	if len(n.Unreadable) > 0 {
		unknown = "every directory"
	}
	for _, addon := range n.Addons {
		objects, err := manifest.Parse(addon.text)
		if cmp.Or(addon.err, err) != nil && addon.chart == nil {
			unknown = "the add-on " + addon.Name
		}
		refs = append(refs, refsOf(objects)...)
	}
	return refs, unknown
}

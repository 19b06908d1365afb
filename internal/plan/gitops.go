package plan

import (
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/config/settings"
)

// The reasons of GitOps.
const (
	StartGitOps   api.Reason = "StartGitOps"
	FinishGitOps  api.Reason = "FinishGitOps"
	RecordGitOps  api.Reason = "RecordGitOps"
	GitOpsPending api.Reason = "GitOpsPending"
	GitOpsFailed  api.Reason = "GitOpsFailed"
)

// GitOps is what a control plane knows of the `gitops` section's work.
type GitOps struct {
	// Error is why the cluster's run could not be read.
	Error string
	// Wanted says that the node has the section, and Standing how that relates to the cluster's latest run.
	Wanted   bool
	Standing settings.Standing
	// Run is that run. It is zero if there has been none.
	Run api.GitOpsSummary
	// Applying says that a pod of it is at work. Ended says that the Job is over, but still has its rights.
	Applying, Ended bool
	// Unrecorded says that the node's state lags behind.
	Unrecorded bool
}

// Summary is nil where there is nothing to show.
func (g GitOps) Summary() *api.GitOpsSummary {
	if g.Run.State == "" || !g.Wanted && g.Run.State != api.RunRunning {
		return nil
	}
	return &g.Run
}

// gitops never holds up a later rule. The Job is the cluster's business, so the node is converged while it runs.
func (p *planner) gitops() bool {
	g := p.GitOps
	switch {
	case g.Error != "":
		p.add(api.Wait(GitOpsPending, "Cannot tell how the GitOps Job is doing: %s.", g.Error))
	case g.Ended:
		p.add(api.Act(FinishGitOps, "Recording the GitOps Job's result and taking its rights away."))
	case !g.Wanted || !p.speaksForFile():
	case g.Standing == settings.News && g.Applying:
		// Helm does not recover by itself from being cut off.
		p.add(api.Wait(GitOpsPending, "The changed gitops settings wait for the Job %s to end. To end it now, delete it.", g.Run.Job))
	case g.Standing == settings.News, g.Standing == settings.Current && g.Run.State == api.RunStarting:
		p.add(api.Act(StartGitOps, "Starting the GitOps Job."))
	case g.Unrecorded:
		p.add(api.Act(RecordGitOps, "Recording which gitops settings this node has."))
	case g.Standing == settings.Stale:
		p.note("The cluster's last GitOps Job had other settings than this file. Changing the gitops section in this file runs it with these.")
	case g.Run.State == api.RunFailed:
		// The error may quote the repository's Secrets, and a message goes to the journal, the Node and its events.
		p.add(api.Blocked(GitOpsFailed, "The GitOps Job failed. `kairos-kubeadm status` on a control plane shows its error.").With([]string{
			"`kubectl -n kube-system logs job/" + g.Run.Job + "` may have more.",
			"To run it again, change the gitops section, if only its key rerun, and run `kairos-kubeadm apply`.",
		}))
	}
	return true
}

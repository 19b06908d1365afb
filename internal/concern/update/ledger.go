package update

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/api"
	"kairos-kubeadm/internal/driver/updatefile"
	"kairos-kubeadm/internal/store"
)

// A site's machines are of two releases during an update, so the JSON of what is here only ever grows.

// step is one image of a file, known by its Kubernetes. That is zero for a file with only cloud-configs.
type step struct {
	Serial     int64          `json:"serial"`
	Kubernetes domain.Version `json:"kubernetes,omitzero"`
}

// covers reports whether s is other, or comes after it.
func (s step) covers(other step) bool {
	return s.Serial > other.Serial || s.Serial == other.Serial && !s.Kubernetes.Before(other.Kubernetes)
}

// rollout is the site's. Any control plane may write it, and of two that do so at once, one fails.
type rollout struct {
	File  updatefile.Ref  `json:"file,omitzero"`
	State api.UpdateState `json:"state,omitempty"`
	// Holders are the addresses of the control planes that have the file.
	Holders []string `json:"holders,omitempty"`
	// Images are those that are left, beginning with the one that is being rolled out.
	Images []domain.Version `json:"images,omitempty"`
	// Turn is the one machine that may change now.
	Turn string `json:"turn,omitempty"`
	// Workloads were available before, and must stay so.
	Workloads []string `json:"workloads,omitempty"`
	// Why says what has refused the file, or has had it undone.
	Why string `json:"why,omitempty"`

	// Kept is the last step that is not to be undone. Only once it is written may Kubernetes move.
	Kept step `json:"kept,omitzero"`
	// Applied is the last file that has gone through, and Closed the last that has or that was undone.
	Applied int64 `json:"applied,omitempty"`
	Closed  int64 `json:"closed,omitempty"`
	Pause   pause `json:"pause,omitzero"`
}

// pause counts its changes, so that a worker's wish is granted once.
type pause struct {
	On    bool `json:"on"`
	Count int  `json:"count"`
}

var ledger = store.Ledger[rollout]{Name: "kairos-kubeadm-update"}

func (r rollout) step() step {
	if len(r.Images) == 0 {
		return step{Serial: r.File.Serial}
	}
	return step{r.File.Serial, r.Images[0]}
}

func (r rollout) active() bool {
	return r.State != "" && r.State != api.UpdateApplied && r.State != api.UpdateUndone
}

// givesUp reports whether a machine that has taken a step must take it back.
func (r rollout) givesUp(s step) bool {
	undone := r.File.Serial == s.Serial && (r.State == api.UpdateUndoing || r.State == api.UpdateUndone)
	return !r.Kept.covers(s) && (undone || r.File.Serial > s.Serial)
}

// progress is how far one machine is with the site's step. `update status` shows these words.
type progress string

const (
	fetching progress = "Fetching"
	refusing progress = "Refusing"
	// due has yet to have its turn, and updating is between its drain and its proof.
	due      progress = "Due"
	updating progress = "Updating"
	// updated has the step and is well. done has its Kubernetes too.
	updated progress = "Updated"
	unwell  progress = "Unwell"
	done    progress = "Done"
	// failed is going back by itself, or has. undoing goes back with the site.
	failed  progress = "Failed"
	undoing progress = "Undoing"
)

// report is what a machine says on its own Node. It is zero while there is nothing to say.
type report struct {
	// Newest is the newest file that it holds, and Holds says that it has the rollout's.
	Newest updatefile.Ref `json:"newest,omitzero"`
	Holds  bool           `json:"holds,omitempty"`

	Step     step     `json:"step,omitzero"`
	Progress progress `json:"progress,omitempty"`
	Problem  string   `json:"problem,omitempty"`
	// Changed says that it has something to undo.
	Changed bool   `json:"changed,omitempty"`
	Image   string `json:"image,omitempty"`
	Boot    string `json:"boot,omitempty"`
}

const (
	// reportKey is the annotation with the report, and a label, so that control planes need not list every Node.
	reportKey = api.AnnotationPrefix + "update"
	// pauseKey has a worker's wish, since it may not write the ledger.
	pauseKey = api.AnnotationPrefix + "update-pause"

	longestProblem = 500
)

func annotated[T any](node corev1.Node, key string) (value T) {
	_ = json.Unmarshal([]byte(node.Annotations[key]), &value) // What cannot be read says nothing.
	return value
}

func encoded[T report | pause](value T) string {
	text, _ := json.Marshal(value) // Texts and numbers always encode.
	return string(text)
}

// shortened keeps another machine's words fit for the ledger and for a terminal.
func shortened(problem string) string {
	letters := []rune(api.Printable(api.Redact(problem)))
	return string(letters[:min(len(letters), longestProblem)])
}

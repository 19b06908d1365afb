package api

// UpdateState is how far a site has come with its newest update file.
type UpdateState string

// The states.
const (
	// UpdateNone: the site has never had a file.
	UpdateNone UpdateState = "None"
	// UpdateFetching: not every machine has the file yet. UpdateRefused: one of them will not take it. Nothing has changed.
	UpdateFetching UpdateState = "Fetching"
	UpdateRefused  UpdateState = "Refused"
	// UpdateTrying: the machines boot an image in turn, or wait for the window to do so. It can still be undone.
	UpdateTrying UpdateState = "Trying"
	// UpdateUpgrading: all have the image for good, and Kubernetes follows.
	UpdateUpgrading UpdateState = "Upgrading"
	UpdateApplied   UpdateState = "Applied"
	UpdateUndoing   UpdateState = "Undoing"
	UpdateUndone    UpdateState = "Undone"
)

// UpdateSummary is the site's rollout, as a node sees it.
type UpdateSummary struct {
	State UpdateState `json:"state"`
	// Serial is that of the file which State is about, and Applied that of the last one that has gone through.
	Serial  int64 `json:"serial,omitempty"`
	Applied int64 `json:"applied,omitempty"`
	Paused  bool  `json:"paused,omitempty"`
	// Message says what is going on, or what is wrong and what to do.
	Message string `json:"message"`
	// Image is the KAIROS_VERSION that this machine has booted.
	Image string `json:"image,omitempty"`
	// Machines are known on a control plane, while a rollout is under way.
	Machines []UpdateMachine `json:"machines,omitempty"`
}

// UpdateMachine is one machine's part in a rollout.
type UpdateMachine struct {
	Name    string `json:"name"`
	Image   string `json:"image,omitempty"`
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
}

// Failed reports whether the newest file will not go through as it is.
func (u UpdateSummary) Failed() bool {
	return u.State == UpdateRefused || u.State == UpdateUndoing || u.State == UpdateUndone
}

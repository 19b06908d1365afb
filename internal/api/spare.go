package api

// SpareSummary is of a machine that waits for its cloud-config.
type SpareSummary struct {
	Fleet string `json:"fleet"`
	// SerialNumber is empty if the firmware has none.
	SerialNumber string   `json:"serialNumber,omitempty"`
	MACs         []string `json:"macs,omitempty"`
	// Refusal is why the file on the stick is not taken, such as CutShort.
	Refusal Reason `json:"refusal,omitempty"`
}

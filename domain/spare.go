package domain

// Spare is the config of a machine that has no role yet, and takes its cloud-config from a signed stick.
type Spare struct {
	// Keys and Fleet are as in Update.
	Keys  []string `json:"keys"`
	Fleet string   `json:"fleet"`
	// SecretKey is the age identity that opens such a cloud-config.
	SecretKey string `json:"secretKey"`
}

package domain

import (
	"cmp"
	"time"
)

// The defaults keep three days of backups.
const (
	DefaultBackupInterval = 6 * time.Hour
	DefaultBackupsKept    = 12
)

// BackupSettings is the `backup` section of `config`. The zero value takes backups with the defaults.
type BackupSettings struct {
	// Disabled stops the schedule. Backups can still be taken by hand.
	Disabled bool          `json:"disabled,omitempty"`
	Interval time.Duration `json:"interval,omitempty"`
	Keep     int           `json:"keep,omitempty"`
	// AutoRestore consents to losing writes when the data of the only etcd member is damaged.
	AutoRestore bool `json:"autoRestore,omitempty"`
	// Directory is empty for the default place.
	Directory  string   `json:"directory,omitempty"`
	ExtraFiles []string `json:"extraFiles,omitempty"`
	// Recipients are the age public keys that copies in S3 are encrypted to.
	Recipients []string `json:"recipients,omitempty"`
	// S3 is nil where backups stay on the node.
	S3 *S3 `json:"s3,omitempty"`
}

// S3 is a place in S3-compatible storage.
type S3 struct {
	// Endpoint is a URL with no path.
	Endpoint string `json:"endpoint"`
	Bucket   string `json:"bucket"`
	// Prefix is empty or ends with a slash.
	Prefix          string `json:"prefix,omitempty"`
	Region          string `json:"region"`
	AccessKeyID     Token  `json:"accessKeyID"`
	SecretAccessKey Token  `json:"secretAccessKey"`
	// CA is PEM, trusted beside the system's.
	CA string `json:"ca,omitempty"`
	// VirtualHosted puts the bucket in the host name, not in the path.
	VirtualHosted bool `json:"virtualHosted,omitempty"`
}

// Every is the time between two scheduled backups.
func (b BackupSettings) Every() time.Duration { return cmp.Or(b.Interval, DefaultBackupInterval) }

// Kept is how many backups a node keeps, on its disk and in S3.
func (b BackupSettings) Kept() int { return cmp.Or(b.Keep, DefaultBackupsKept) }

// Redacted returns a copy that is safe to show.
func (b BackupSettings) Redacted() BackupSettings {
	if b.S3 != nil {
		b.S3 = new(*b.S3)
		b.S3.AccessKeyID, b.S3.SecretAccessKey = "REDACTED", "REDACTED"
	}
	return b
}

package domain

// Desired is what one reading of the cloud-config came to. With no
// Cluster, Spare or Problems, the cloud-config has no `cluster:` block.
type Desired struct {
	// Cluster is nil when there are Problems.
	Cluster *ClusterContext `json:"cluster,omitempty"`
	// Spare is set in place of Cluster for a machine that has no role yet.
	Spare *Spare `json:"spare,omitempty"`
	// RootPath and SpectroContainerd are those of a config with Problems, as far as they could be read.
	// A member that has never had a good config finds its images and programs by them.
	RootPath          string `json:"rootPath,omitempty"`
	SpectroContainerd bool   `json:"spectroContainerd,omitempty"`
	// Problems and Warnings are sentences for the operator. They hold no secret.
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

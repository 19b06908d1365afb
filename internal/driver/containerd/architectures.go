package containerd

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"io"

	"kairos-kubeadm/internal/machine"
)

// Architectures are those of the images in an archive, as GOARCH spells them. A damaged archive is an error.
func Architectures(disk machine.Disk, archive string) ([]string, error) {
	file, done, err := open(disk, archive)
	if err != nil {
		return nil, err
	}
	defer done()
	var found []string
	for reader := tar.NewReader(file); ; {
		if _, err := reader.Next(); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		// The formats name an image's config in different ways, but only a config has these keys.
		var config struct {
			Architecture string
			RootFS       json.RawMessage
		}
		if json.NewDecoder(io.LimitReader(reader, 4<<20)).Decode(&config) == nil && config.RootFS != nil {
			found = append(found, config.Architecture)
		}
	}
}

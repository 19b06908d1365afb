package linux

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"kairos-kubeadm/internal/machine"
)

// Files is the real file system.
type Files struct {
	// Root, if set, stands for "/".
	Root string
}

func (f Files) at(path string) string { return f.Root + path }

func (f Files) Open(path string) (machine.File, error) {
	file, err := os.Open(f.at(path))
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f Files) ReadFile(path string) ([]byte, error) { return os.ReadFile(f.at(path)) }

func (f Files) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(f.at(path)) }

func (f Files) Stat(path string) (fs.FileInfo, error) { return os.Stat(f.at(path)) }

func (f Files) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(f.at(path)) }

func (f Files) Resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(f.at(path))
	return strings.TrimPrefix(target, f.Root), err
}

func (f Files) Mappable(path string) (*os.File, error) { return os.Open(f.at(path)) }

func (f Files) Space(path string) (machine.Space, error) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(f.at(path), &stat)
	block := int64(stat.Bsize) //nolint:unconvert // It is narrower on some processors.
	return machine.Space{Free: int64(stat.Bavail) * block, Total: int64(stat.Blocks) * block, OutOfFiles: stat.Files > 0 && stat.Ffree == 0}, err
}

func (f Files) Writable(dir string) error { return unix.Access(f.at(dir), unix.W_OK) }

func (f Files) CreateTemp(dir, pattern string) (machine.File, string, error) {
	file, err := os.CreateTemp(f.at(dir), pattern)
	if err != nil {
		return nil, "", err
	}
	return file, filepath.Join(dir, filepath.Base(file.Name())), nil
}

func (f Files) Append(path string) (machine.File, error) {
	file, err := os.OpenFile(f.at(path), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (f Files) Overwrite(path string, data []byte, mode fs.FileMode) error {
	return os.WriteFile(f.at(path), data, mode)
}

func (f Files) Mkdir(path string, mode fs.FileMode) error { return os.Mkdir(f.at(path), mode) }

func (f Files) Rename(from, to string) error { return os.Rename(f.at(from), f.at(to)) }

func (f Files) RemoveAll(path string) error { return os.RemoveAll(f.at(path)) }

func (f Files) Chmod(path string, mode fs.FileMode) error { return os.Chmod(f.at(path), mode) }

func (f Files) SetModified(path string, at time.Time) error { return os.Chtimes(f.at(path), at, at) }

func (f Files) Sync(path string) error {
	file, err := os.Open(f.at(path))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (Files) SyncAll() { syscall.Sync() }

func (f Files) Lock(path string, exclusive bool) (release func(), err error) {
	file, err := os.OpenFile(f.at(path), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	if release = func() { _ = file.Close() }; syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB) != nil {
		release()
		return nil, machine.ErrLocked
	}
	return release, nil
}

func (f Files) Mounts() (points []string, err error) {
	mounts, err := mountinfo.GetMounts(nil)
	for _, mount := range mounts {
		if point, below := strings.CutPrefix(mount.Mountpoint, f.Root); below {
			points = append(points, point)
		}
	}
	return points, err
}

func (f Files) MountOf(path string) (machine.Mount, error) {
	resolved, err := filepath.EvalSymlinks(f.at(path))
	if err != nil {
		return machine.Mount{}, err
	}
	mounts, err := mountinfo.GetMounts(nil)
	return mountOf(mounts, resolved), err
}

func mountOf(mounts []*mountinfo.Info, path string) machine.Mount {
	own := holding(mounts, path)
	found := machine.Mount{Device: own.Source, Root: own.Mountpoint}
	for _, other := range mounts {
		if other.Major == own.Major && other.Minor == own.Minor && other.Root == "/" && (own.Root != "/" || len(other.Mountpoint) < len(found.Root)) {
			own, found.Root = other, other.Mountpoint
		}
	}
	// Kairos lays /etc and /var over the image in this way.
	for option := range strings.SplitSeq(own.VFSOptions, ",") {
		if upper, laid := strings.CutPrefix(option, "upperdir="); laid && own.FSType == "overlay" {
			own = holding(mounts, upper)
		}
	}
	found.Volatile = own.FSType == "tmpfs" || own.FSType == "ramfs"
	return found
}

// holding is the last mount over path, which hides the earlier ones.
func holding(mounts []*mountinfo.Info, path string) *mountinfo.Info {
	found := &mountinfo.Info{}
	for _, mount := range mounts {
		if strings.HasPrefix(path+"/", strings.TrimSuffix(mount.Mountpoint, "/")+"/") && len(mount.Mountpoint) >= len(found.Mountpoint) {
			found = mount
		}
	}
	return found
}

func (f Files) Unmount(path string) error { return syscall.Unmount(f.at(path), 0) }

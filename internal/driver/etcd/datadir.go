package etcd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"kairos-kubeadm/internal/machine"
)

// Missing names the part of a member's data that is known to be gone, or returns "". member is the directory of that
// name. log is that of the write-ahead log, or "" if its place is not known. Without its log, etcd would found a new cluster.
func Missing(disk machine.Disk, member, log string) string {
	for _, dir := range []string{member, log} {
		if _, err := disk.Stat(dir); dir != "" && errors.Is(err, fs.ErrNotExist) {
			return dir
		}
	}
	if log != "" {
		if part := missingLog(disk, log); part != "" {
			return part
		}
	}
	database := filepath.Join(member, "snap/db")
	if info, err := disk.Stat(database); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return database
	}
	return ""
}

func missingLog(disk machine.Disk, dir string) string {
	entries, err := disk.ReadDir(dir)
	if err != nil {
		return ""
	}
	var files, next uint64
	for _, entry := range entries {
		var sequence, index uint64
		if _, err := fmt.Sscanf(entry.Name(), "%016x-%016x.wal", &sequence, &index); err != nil || !strings.HasSuffix(entry.Name(), ".wal") {
			continue
		}
		if files > 0 && sequence != next {
			return filepath.Join(dir, fmt.Sprintf("%016x-*.wal", next))
		}
		if path := filepath.Join(dir, entry.Name()); blank(disk, path) {
			return path
		}
		files, next = files+1, sequence+1
	}
	if files == 0 {
		return filepath.Join(dir, "*.wal")
	}
	return ""
}

// blank reports whether a log file lacks its first record, which etcd syncs before it gives the file its name.
func blank(disk machine.Disk, path string) bool {
	file, err := disk.Open(path)
	if err != nil {
		// etcd purges old files at any time.
		return false
	}
	defer func() { _ = file.Close() }()
	var length [8]byte
	_, err = io.ReadFull(file, length[:])
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && length == [8]byte{}
}

// Unborn reports whether a member was stopped after it had made its log and before its first entry, which names the
// members. It holds nothing, and it never elects a leader.
func Unborn(disk machine.Disk, log string) bool {
	file, err := disk.Open(filepath.Join(log, "0000000000000000-0000000000000000.wal"))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	// A log starts with a checksum, the member's ID and an empty snapshot.
	for range 3 {
		var frame uint64
		if binary.Read(file, binary.LittleEndian, &frame) != nil || frame == 0 {
			return false
		}
		length, padding := frame<<8>>8, frame>>56&7
		if _, err := file.Seek(int64(length+padding), io.SeekCurrent); err != nil {
			return false
		}
	}
	var frame uint64
	err = binary.Read(file, binary.LittleEndian, &frame)
	return errors.Is(err, io.EOF) || err == nil && frame == 0
}

package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"kairos-kubeadm/tests/lab/shell"
	"kairos-kubeadm/tests/lab/subnet"
)

// inContainer is false in a virtual machine.
func inContainer() bool { return os.Getenv("container") != "" }

const shellUnit = `[Unit]
Description=The lab's commands

[Service]
ExecStart=/usr/bin/lab-agent shell
`

// setUpVM does what the lab and runc do for a container. The initrd has mounted the image, /dev, /proc, /run and /sys.
func setUpVM(address netip.Addr) error {
	name, path, _ := strings.Cut(shell.Path, "=")
	const wanted = "/run/systemd/system/multi-user.target.wants"
	return errors.Join(
		os.Setenv(name, path),
		syscall.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=1777"),
		syscall.Mount("/dev/vdb", "/usr/local", "ext4", 0, "noinit_itable"),
		syscall.Mount("/dev/vdc", "/oem", "ext4", 0, ""),
		runProgram("", "sh", "-c", "swapon /dev/vdd && echo swap is on"),
		runProgram(fmt.Sprintf("link set lo up\nlink set eth0 up\naddress add %s/%d dev eth0\nroute add default via %s\n", address, subnet.Bits, subnet.Hub),
			"ip", "-batch", "-"),
		switchTasksRarely(),
		writeFile("/run/systemd/system/lab-shell.service", shellUnit),
		makeDirs(wanted),
		os.Symlink("../lab-shell.service", wanted+"/lab-shell.service"),
	)
}

// switchTasksRarely keeps an emulated processor at work. QEMU empties its caches at each switch between tasks,
// and the timers of a dozen Go programs would otherwise cause so many that the API server never gets ready.
func switchTasksRarely() error {
	const scheduler = "/sys/kernel/debug/sched/"
	return errors.Join(
		writeFile("/run/systemd/system.conf.d/lab.conf", "[Manager]\nTimerSlackNSec=20ms\n"),
		syscall.Mount("debugfs", "/sys/kernel/debug", "debugfs", 0, ""),
		os.WriteFile(scheduler+"features", []byte("NO_WAKEUP_PREEMPTION"), 0),
		os.WriteFile(scheduler+"min_granularity_ns", []byte("20000000"), 0),
	)
}

func serveShell() error {
	listener, err := net.Listen("tcp", fmt.Sprintf(":%d", shell.Port))
	if err != nil {
		return err
	}
	return shell.Serve(listener)
}

// runProgram passes what a program prints on, to the console or the journal.
func runProgram(input, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Command agent stands in for immucore inside a lab node, and for kairos-agent in an image without it.
//
//	agent init ADDRESS   as the first process: prepare the node, then become systemd
//	agent stage NAME     run a yip stage with its .before and .after
//	agent shell          in a virtual machine: run the lab's commands
//
// Under the name kairos-agent it installs images and selects the fallback.
package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sirupsen/logrus"
)

const (
	activeMode  = "/run/cos/active_mode"
	passiveMode = "/run/cos/passive_mode"
)

func main() {
	if filepath.Base(os.Args[0]) != filepath.Base(kairosAgent) {
		if err := run(os.Args[1:]); err != nil {
			logrus.Fatal(err)
		}
	} else if err := standIn(os.Args[1:]); err != nil {
		// Not to standard error, like the real one.
		fmt.Println(err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "stage":
		return runStage(args[1])
	case len(args) == 1 && args[0] == "shell":
		return serveShell()
	case len(args) == 2 && args[0] == "init" && os.Getpid() == 1:
		address, err := netip.ParseAddr(args[1])
		if err != nil {
			return err
		}
		return boot(address)
	}
	return errors.New("usage, inside a lab node: agent init ADDRESS | agent stage NAME | agent shell")
}

func boot(address netip.Addr) error {
	if inContainer() {
		if err := shieldHost(); err != nil {
			return fmt.Errorf("hide machine-wide settings: %w", err)
		}
	} else if err := setUpVM(address); err != nil {
		return fmt.Errorf("set up the disks and the network: %w", err)
	}
	if err := mountLayout(); err != nil {
		return fmt.Errorf("mount the Kairos layout: %w", err)
	}
	mode := activeMode
	if os.Getenv("LAB_PASSIVE") == "true" {
		mode = passiveMode
	}
	if err := writeFile(mode, "1"); err != nil {
		return err
	}
	// On Kairos a failing provider is logged and the boot goes on.
	hostname, err := fireBoot()
	if err != nil {
		logrus.WithError(err).Error("agent.boot failed")
	}
	if err := setIdentity(hostname, address); err != nil {
		return fmt.Errorf("set the node's identity: %w", err)
	}
	if err := setUpPodNetwork(address); err != nil {
		return fmt.Errorf("set up the pod network: %w", err)
	}
	return syscall.Exec("/sbin/init", []string{"/sbin/init"}, os.Environ())
}

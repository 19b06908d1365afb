package main

import (
	"errors"
	"os"
	"time"

	"github.com/mudler/yip/pkg/console"
	"github.com/mudler/yip/pkg/executor"
	"github.com/sirupsen/logrus"
	"github.com/twpayne/go-vfs/v5"
)

// runStage records in /run/lab/stages how long each part took. As on Kairos, a failed step is only logged.
func runStage(name string) error {
	if hasKairosAgent() {
		// It runs the three parts in one go, so the first is charged with all.
		start := time.Now()
		return errors.Join(runProgram("", kairosAgent, "run-stage", name), writeFile("/run/lab/stages/"+name+".before", time.Since(start).String()))
	}
	for _, stage := range []string{name + ".before", name, name + ".after"} {
		start := time.Now()
		if err := executor.NewExecutor().Run(stage, vfs.OSFS, console.NewStandardConsole(), stageDirs()...); err != nil {
			logrus.WithError(err).Errorf("stage %s failed", stage)
		}
		if err := writeFile("/run/lab/stages/"+stage, time.Since(start).String()); err != nil {
			return err
		}
	}
	return nil
}

// stageDirs leaves out what does not exist, which yip would read as inline YAML.
func stageDirs() []string {
	var dirs []string
	for _, dir := range []string{"/system/oem", "/oem", "/usr/local/cloud-config"} {
		if _, err := os.Stat(dir); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

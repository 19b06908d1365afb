package main

import (
	"os"

	"github.com/kairos-io/kairos-sdk/bus"
	"github.com/kairos-io/kairos-sdk/collector"
	"github.com/mudler/go-pluggable"
	"github.com/sirupsen/logrus"
)

const kairosAgent = "/usr/bin/kairos-agent"

// hasKairosAgent is about the real one. The stand-in is a link to this program.
func hasKairosAgent() bool {
	info, err := os.Lstat(kairosAgent)
	return err == nil && info.Mode().IsRegular()
}

// fireBoot sends the merged cloud-config to every provider, and returns the hostname that it asks for.
func fireBoot() (hostname string, err error) {
	options := &collector.Options{ScanDir: []string{"/oem", "/usr/local/cloud-config"}}
	config, err := collector.Scan(options, func(data []byte) ([]byte, error) { return data, nil })
	if err != nil {
		return "", err
	}
	hostname, _ = config.Values["hostname"].(string)
	if hasKairosAgent() {
		return hostname, runProgram("", kairosAgent, "notify", string(bus.EventBoot))
	}
	merged, err := config.String()
	if err != nil {
		return hostname, err
	}

	manager := pluggable.NewManager([]pluggable.EventType{bus.EventBoot})
	manager.Autoload("agent-provider", "/system/providers", "/usr/local/system/providers").Register()
	manager.Response(bus.EventBoot, func(plugin *pluggable.Plugin, response *pluggable.EventResponse) {
		if response.Errored() {
			logrus.Errorf("provider %s failed on agent.boot: %s", plugin.Name, response.Error)
			return
		}
		logrus.Infof("provider %s answered agent.boot", plugin.Name)
	})
	_, err = manager.Publish(bus.EventBoot, bus.EventPayload{Config: merged})
	return hostname, err
}

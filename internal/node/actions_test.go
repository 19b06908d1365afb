package node

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"kairos-kubeadm/internal/api"
)

// The planner's source is read, because no set of facts is sure to reach every action.
func TestThePlannerAndTheNodeKnowTheSameActions(t *testing.T) {
	files, _ := filepath.Glob("../plan/*.go")
	call := regexp.MustCompile(`\bAct\(([A-Z]\w+),`)
	planned := map[api.Reason]bool{}
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range call.FindAllSubmatch(source, -1) {
			planned[api.Reason(match[1])] = true
		}
	}
	for reason := range planned {
		if actions[reason] == nil {
			t.Errorf("the planner decides on %s, which has no action", reason)
		}
	}
	for reason := range actions {
		if !planned[reason] {
			t.Errorf("the planner never decides on %s", reason)
		}
	}
}

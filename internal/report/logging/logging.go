// Package logging writes log lines for the journal or a terminal, with secrets hidden.
package logging

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"

	"kairos-kubeadm/internal/api"
)

// New returns a logger that writes to out.
func New(out io.Writer) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(out)
	log.SetFormatter(formatter{journal: os.Getenv("JOURNAL_STREAM") != ""})
	return log
}

// formatter leaves out the time, which the journal adds.
type formatter struct{ journal bool }

var syslogPriority = map[logrus.Level]string{logrus.ErrorLevel: "<3>", logrus.WarnLevel: "<4>"}

func (f formatter) Format(entry *logrus.Entry) ([]byte, error) {
	var line strings.Builder
	if f.journal {
		line.WriteString(syslogPriority[entry.Level])
	}
	if entry.Level <= logrus.WarnLevel {
		line.WriteString(entry.Level.String() + ": ")
	}
	line.WriteString(strings.ReplaceAll(entry.Message, "\n", "; "))
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		fmt.Fprintf(&line, " %s=%v", key, entry.Data[key])
	}
	return []byte(api.Redact(line.String()) + "\n"), nil
}

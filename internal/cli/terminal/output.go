package terminal

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// OutputFormat is the value of -o.
type OutputFormat string

const (
	outputText OutputFormat = "text"
	outputJSON OutputFormat = "json"
)

// OutputFlag adds -o text|json to a command.
func OutputFlag(command *cobra.Command) *OutputFormat {
	format := outputText
	command.Flags().VarP(&format, "output", "o", "output format: text or json")
	formats := cobra.FixedCompletions([]string{string(outputText), string(outputJSON)}, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("output", formats) // It fails only for a flag that does not exist.
	return &format
}

// JSON reports whether -o json was given.
func (f *OutputFormat) JSON() bool { return *f == outputJSON }

func (f *OutputFormat) String() string { return string(*f) }

func (*OutputFormat) Type() string { return "format" }

func (f *OutputFormat) Set(text string) error {
	if format := OutputFormat(text); format == outputText || format == outputJSON {
		*f = format
		return nil
	}
	return errors.New("write text or json")
}

func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

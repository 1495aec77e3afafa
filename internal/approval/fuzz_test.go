package approval

import (
	"strings"
	"testing"
)

// FuzzParseCommand checks that only the start of a comment is parsed as a command, and that a formatted command parses
// to the same value.
func FuzzParseCommand(f *testing.F) {
	f.Add("/sluice approve `sha256:4be1c07a` looks  fine\r\nmore")
	f.Add("> /sluice approve 4be1c07a")
	f.Add("/sluice plan\n/sluice approve 4be1c07a")
	f.Fuzz(func(t *testing.T, body string) {
		command, isCommand := ParseCommand(body)
		if !isCommand {
			return
		}
		firstLine, _, _ := strings.Cut(body, "\n")
		fromFirstLine, _ := ParseCommand(firstLine)
		if fromFirstLine != command || !strings.HasPrefix(body, "/sluice ") {
			t.Fatalf("%+v does not come from the first line", command)
		}
		reparsed, isCommand := ParseCommand(command.String())
		if command.Digest != "" && (!isCommand || reparsed != command) {
			t.Fatalf("the text of %+v parses as %+v", command, reparsed)
		}
	})
}

package view

import (
	"os"
	"strings"
	"testing"
)

func TestIsColorEnabled(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	logFile, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer logFile.Close()
	for _, test := range []struct {
		file          *os.File
		term, noColor string
		expected      bool
	}{
		{terminal, "xterm", "", true},
		{terminal, "xterm", "1", false},
		{terminal, "dumb", "", false},
		{logFile, "xterm", "", false},
	} {
		t.Setenv("TERM", test.term)
		t.Setenv("NO_COLOR", test.noColor)
		if actual := isColorEnabled(test.file); actual != test.expected {
			t.Errorf("%s with TERM=%s NO_COLOR=%s: isColorEnabled returned %v, expected %v",
				test.file.Name(), test.term, test.noColor, actual, test.expected)
		}
	}
}

func TestColorStatusWords(t *testing.T) {
	codesToNames := strings.NewReplacer(
		"\x1b[31m", "<red ", "\x1b[32m", "<green ", "\x1b[33m", "<yellow ", "\x1b[0m", ">")
	for line, expected := range map[string]string{
		"live/ok   applied  1 to create": "live/ok   <green applied>  1 to create",
		"apply: gated":                   "apply: <yellow gated>",
		"error: the plan failed":         "<red error>: the plan failed",
		"    nothing was applied":        "    nothing was applied",
	} {
		if actual := codesToNames.Replace(colorStatusWords(line)); actual != expected {
			t.Errorf("the colored line is %q, expected %q", actual, expected)
		}
	}
}

package console

import (
	"slices"
	"testing"
)

func TestExtractMaskCommands(t *testing.T) {
	remaining, secrets := ExtractMaskCommands("before\n  ::add-mask::a%25b\n##[ADD-MASK]c\nx ::add-mask::d\n")
	if expected := "before\nx ::add-mask::d\n"; remaining != expected {
		t.Errorf("the remaining output is %q, expected %q", remaining, expected)
	}
	if expected := []string{"a%25b", "a%b", "c", "c"}; !slices.Equal(secrets, expected) {
		t.Errorf("the secrets are %q, expected %q", secrets, expected)
	}
}

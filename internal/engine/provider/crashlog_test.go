package provider

import (
	"strings"
	"testing"
)

func TestCrashLogIsBoundedAndHasNoRequests(t *testing.T) {
	var log crashLog
	noise := strings.Repeat("noise\n{\"@level\":\"debug\",\"body\":\"hidden\"}\n", 10_000)
	for _, part := range []string{noise, "pan", "ic: reason\n", noise} {
		_, _ = log.Write([]byte(part))
	}
	text := string(log.text)
	if !strings.HasPrefix(text, "panic: reason\n") || strings.Contains(text, "hidden") || len(text) > 2*maxPanicSize {
		t.Errorf("the log has %d bytes: %.100q", len(text), text)
	}
}

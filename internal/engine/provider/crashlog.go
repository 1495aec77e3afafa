package provider

import "bytes"

// The size limits of a crashLog, in bytes.
const (
	maxPanicSize = 16 << 10
	maxLineSize  = 1 << 10
	maxTailSize  = 2 * maxLineSize
)

// crashLog receives a provider's stderr, and keeps the start of a panic or, without one, the last lines. It drops
// structured and debug logs, which the engine would not show and which can contain whole requests.
type crashLog struct {
	text []byte
	// partialLine is the text after the last newline.
	partialLine []byte
	hasPanic    bool
}

func (l *crashLog) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		freeSize := maxLineSize - len(l.partialLine)
		l.partialLine = append(l.partialLine, part[:min(len(part), freeSize)]...)
		if part[len(part)-1] == '\n' {
			l.addLine(bytes.TrimRight(l.partialLine, "\n"))
			l.partialLine = l.partialLine[:0]
		}
	}
	return len(data), nil
}

// addLine appends line to l.text, unless it is a structured or debug log line. The first line of a panic discards the
// earlier text, and later lines are appended until the text exceeds maxPanicSize. Without a panic, only the last lines
// are kept, up to maxTailSize bytes.
func (l *crashLog) addLine(line []byte) {
	startsPanic := bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))
	if startsPanic && !l.hasPanic {
		l.hasPanic = true
		l.text = nil
	}
	if isLogLine(line) || l.hasPanic && len(l.text) > maxPanicSize {
		return
	}
	l.text = append(append(l.text, line...), '\n')
	for !l.hasPanic && len(l.text) > maxTailSize {
		_, l.text, _ = bytes.Cut(l.text, []byte("\n"))
	}
}

// isLogLine reports whether line is a JSON, debug or trace log line.
func isLogLine(line []byte) bool {
	return bytes.HasPrefix(line, []byte("{")) ||
		bytes.Contains(line, []byte("[DEBUG]")) || bytes.Contains(line, []byte("[TRACE]"))
}

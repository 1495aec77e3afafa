package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// blobReader reads blobs through one `git cat-file --batch` process, which the first read starts.
type blobReader struct {
	newCommand func() *exec.Cmd

	mu        sync.Mutex
	process   *exec.Cmd
	requests  io.WriteCloser
	responses *bufio.Reader
}

func (r *Repo) newBlobReader(ctx context.Context) *blobReader {
	return &blobReader{newCommand: func() *exec.Cmd { return r.newCommand(ctx, "cat-file", "--batch") }}
}

func (b *blobReader) startProcess() error {
	process := b.newCommand()
	requests, err := process.StdinPipe()
	if err != nil {
		return err
	}
	responses, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	b.process, b.requests, b.responses = process, requests, bufio.NewReader(responses)
	return nil
}

// readBlob returns the content of the blob id. The error wraps [ErrTooLarge] if the blob is over [MaxFileSize].
func (b *blobReader) readBlob(id string) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	content, err := b.requestBlob(id)
	if err != nil {
		return nil, &Error{Command: "cat-file", Err: err}
	}
	return content, nil
}

// requestBlob sends id to the cat-file process, which it starts if necessary, and returns the blob's content from the
// response. The caller must hold b.mu.
func (b *blobReader) requestBlob(id string) ([]byte, error) {
	if b.process == nil {
		if err := b.startProcess(); err != nil {
			return nil, err
		}
	}
	if _, err := io.WriteString(b.requests, id+"\n"); err != nil {
		return nil, err
	}
	// The header is "ID blob SIZE" or "ID missing".
	header, err := b.responses.ReadString('\n')
	if err != nil {
		return nil, err
	}
	_, lastField, _ := strings.CutLast(strings.TrimSpace(header), " ")
	size, err := strconv.Atoi(lastField)
	if err != nil {
		return nil, fmt.Errorf("blob %s is missing from this clone; fetch or clone the repository again", id)
	}
	sizeWithNewline := size + 1
	if size > MaxFileSize {
		if _, err := b.responses.Discard(sizeWithNewline); err != nil {
			return nil, err
		}
		return nil, ErrTooLarge
	}
	content := make([]byte, sizeWithNewline)
	_, err = io.ReadFull(b.responses, content)
	return content[:size], err
}

// Close stops the cat-file process, if one is running. A later read starts a new process.
func (b *blobReader) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process == nil {
		return nil
	}
	process := b.process
	b.process = nil
	_ = b.requests.Close() // Ignore the error, because process.Wait reports any failure.
	return process.Wait()
}

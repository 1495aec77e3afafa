package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Lock is a state lock, as the backend describes it.
type Lock struct {
	ID        string    `json:"id"`
	Operation string    `json:"operation,omitempty"`
	Who       string    `json:"who,omitempty"`
	Created   time.Time `json:"created,omitzero"`
}

// DescribeHolder returns the lock's holder as a capitalised noun phrase, to start a sentence with.
func (l Lock) DescribeHolder() string {
	switch {
	case l.Who != "":
		return l.Who
	case l.ID != "":
		return "A process that the backend knows only by the lock ID " + l.ID
	}
	return "A process that the backend does not identify"
}

// A lock has no JSON form: the engine writes it as text into a diagnostic's detail.
var (
	lockFieldPattern    = textutil.LazyPattern(`(?m)^\s+(ID|Operation|Who|Created):[ \t]+(.*?)\s*$`)
	httpHolderIDPattern = textutil.LazyPattern(`already\s+locked:\s+ID=(\S*)`)
	// These are the messages of the pg backend, and of the http backend if the server does not describe the lock.
	anonymousHolderPattern = textutil.LazyPattern(`(?i)workspace\s+is\s+already\s+locked|` +
		`already\s+locked(\s+for\s+workspace\s+creation|,\s+failed\s+to)`)
)

// FindLock returns the state lock that made the command fail. The boolean is false if the command did not fail because
// of a held lock. The lock has only the fields that the backend reports: the pg backend reports none, and the http
// backend may report only the ID.
func (f *Failure) FindLock() (Lock, bool) {
	for _, diagnostic := range f.Details {
		if diagnostic.Summary == summaryUnlockFailed {
			continue
		}
		if lock, isLocked := parseLockError(diagnostic.Summary+"\n"+diagnostic.Detail, f.backendType); isLocked {
			return lock, true
		}
	}
	return Lock{}, false
}

// parseLockError parses text, the summary and detail of one diagnostic from the backend backendType. isLocked is true
// if text reports that another process holds the state lock. lock then describes that lock, with empty fields for
// whatever the backend does not report.
//
// The "Lock Info:" section of text normally describes the held lock. Two backends put the engine's own failed lock
// request there instead, so the section is ignored for them. The pg backend always does this. The http backend does
// this in Terraform (up to 1.13 at least), in OpenTofu 1.8 and earlier, and whenever it cannot decode the server's
// response. The http backend names the held lock's ID before the section, so a different ID within the section
// identifies this case.
func parseLockError(text, backendType string) (lock Lock, isLocked bool) {
	message, lockInfo, _ := strings.Cut(text, "Lock Info:")
	lock = parseLockInfo(lockInfo)
	holderIDMatch := httpHolderIDPattern().FindStringSubmatch(message)
	switch {
	case holderIDMatch != nil && holderIDMatch[1] != lock.ID:
		return Lock{ID: holderIDMatch[1]}, true
	case holderIDMatch != nil:
		return lock, true
	case anonymousHolderPattern().MatchString(message):
		return Lock{}, true
	case backendType == "pg" || lock.ID == "":
		return Lock{}, false
	}
	return lock, true
}

// parseLockInfo returns the lock that lockInfo, the text after "Lock Info:", describes. If a field occurs more than
// once, the first value is used. Created is zero if its value cannot be parsed.
func parseLockInfo(lockInfo string) Lock {
	fields := map[string]string{}
	for _, match := range slices.Backward(lockFieldPattern().FindAllStringSubmatch(lockInfo, -1)) {
		fields[match[1]] = match[2]
	}
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", fields["Created"])
	return Lock{ID: fields["ID"], Operation: fields["Operation"], Who: fields["Who"], Created: created}
}

// FindLockHolder returns the lock on the root's state. isLocked is false if no process holds that lock. The engines
// have no command that only reads a lock, so this runs a plan, which briefly takes the lock if it is free. It returns
// the plan's error if the plan failed before it tried to take the lock.
func (r *Root) FindLockHolder(ctx context.Context) (lock Lock, isLocked bool, err error) {
	args := []string{"plan", "-input=false", "-no-color", "-refresh=false", "-lock=true", "-lock-timeout=0s"}
	result, err := r.runEngine(ctx, args)
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		return Lock{}, false, err
	}
	if holder, isLocked := failure.FindLock(); isLocked {
		return holder, true, nil
	}
	// The plan failed for another reason. If it printed a change summary, as even a plan with errors does, then it
	// acquired the lock. The lock is therefore free, unless the plan failed to release it.
	if ctx.Err() == nil && result.events.hasSummary("plan") && !failure.hasError(summaryUnlockFailed) {
		return Lock{}, false, nil
	}
	return Lock{}, false, err
}

// Unlock releases the state lock with lockID, using force-unlock.
func (r *Root) Unlock(ctx context.Context, lockID string) error {
	_, err := r.runEngine(ctx, buildUnlockArgs(lockID))
	return err
}

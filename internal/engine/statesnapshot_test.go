package engine

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// newSnapshot returns a state with one resource for each NAME=ID in objects.
func newSnapshot(t *testing.T, lineage string, serial int, objects ...string) stateSnapshot {
	t.Helper()
	var resources []string
	for _, object := range objects {
		name, id, _ := strings.Cut(object, "=")
		resources = append(resources, fmt.Sprintf(
			`{"mode":"managed","type":"test_resource","name":%q,"instances":[{"attributes":{"id":%q}}]}`, name, id))
	}
	parsed, err := parseStateSnapshot(fmt.Appendf(nil, `{"lineage":%q,"serial":%d,"resources":[%s]}`,
		lineage, serial, strings.Join(resources, ",")))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestDecidePush(t *testing.T) {
	stored := newSnapshot(t, "own", 5, "same=1", "replaced=1")
	base := BaseState{Serial: 5, Stored: stored.hashObjects()}
	unsaved := newSnapshot(t, "own", 9, "same=1", "replaced=2", "created=1")
	firstUnsaved := newSnapshot(t, "", 1, "created=1")
	const push, skip, conflict = "push", "skip", "conflict"
	for _, test := range []struct {
		name            string
		unsaved, remote stateSnapshot
		base            BaseState
		expected        string
	}{
		{"nobody wrote", unsaved, stored, base, push},
		{"the state was deleted", unsaved, stateSnapshot{}, base, push},
		{"an intermediate snapshot", unsaved, newSnapshot(t, "own", 6, "same=1", "created=1"), base, push},
		{"its last write exists", unsaved, newSnapshot(t, "own", 10, "same=1", "replaced=2", "created=1"), base, skip},
		{"another apply, lower serial", unsaved, newSnapshot(t, "own", 6, "same=1", "created=2"), base, conflict},
		{"another apply, higher serial", unsaved, newSnapshot(t, "own", 10, "same=1", "replaced=1"), base, conflict},
		{"an object was removed", unsaved, newSnapshot(t, "own", 6, "replaced=1"), base, conflict},
		{"a destroy", unsaved, newSnapshot(t, "own", 6), base, conflict},
		{"another lineage", unsaved, newSnapshot(t, "other", 1, "same=1"), base, conflict},
		{"another, empty lineage", unsaved, newSnapshot(t, "other", 1), base, conflict},
		{"first apply, no state", firstUnsaved, stateSnapshot{}, BaseState{}, push},
		{"first apply, init's empty state", firstUnsaved, newSnapshot(t, "other", 1), BaseState{}, push},
		{"first apply, another apply", firstUnsaved, newSnapshot(t, "other", 1, "created=2"), BaseState{}, conflict},
		{"first apply, the push succeeded", firstUnsaved, newSnapshot(t, "new", 1, "created=1"), BaseState{}, skip},
	} {
		needsPush, err := decidePush(test.unsaved, test.remote, test.base)
		actual := map[bool]string{true: push, false: skip}[needsPush]
		if errors.Is(err, ErrStateConflict) {
			actual = conflict
		}
		if actual != test.expected {
			t.Errorf("%s: decidePush returned %s (%v), expected %s", test.name, actual, err, test.expected)
		}
	}
}

func TestFindStateDocument(t *testing.T) {
	const state = "{\n  \"lineage\": \"a\",\n  \"resources\": []\n}"
	for output, expected := range map[string]string{
		"hook output\n{\"hook\":1}\n" + state + "\nError: after":                   state,
		`{"@message":"Emergency state dump","type":"log","state":{"lineage":"a"}}`: `{"lineage":"a"}`,
		`{"type":"log","state":"running"}`:                                         "",
		state[:20]:                                                                 "",
	} {
		if actual := string(findStateDocument([]byte(output))); actual != expected {
			t.Errorf("findStateDocument(%q) = %q, expected %q", output, actual, expected)
		}
	}
}

func TestLeakedLockMatchesOnlyItsOwnApply(t *testing.T) {
	start := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	end := start.Add(time.Minute)
	leaked := &LeakedLock{Who: "runner@host", From: start, Until: end}
	newLock := func(who, operation string, created time.Time) Lock {
		return Lock{ID: "id", Who: who, Operation: "OperationType" + operation, Created: created}
	}
	for _, test := range []struct {
		name     string
		leaked   *LeakedLock
		holder   Lock
		now      time.Time
		expected bool
	}{
		{"its own", leaked, newLock("runner@host", "Apply", start), end.Add(time.Hour), true},
		{"the apply released its lock", nil, newLock("runner@host", "Apply", start), end, false},
		{"another host", leaked, newLock("runner@other", "Apply", start), end, false},
		{"a plan", leaked, newLock("runner@host", "Plan", start), end, false},
		{"a later apply", leaked, newLock("runner@host", "Apply", end.Add(time.Second)), end, false},
		{"only an ID, at once", leaked, Lock{ID: "id"}, end, true},
		{"only an ID, an hour later", leaked, Lock{ID: "id"}, end.Add(time.Hour), false},
		{"no ID", leaked, Lock{}, end, false},
	} {
		if actual := test.leaked.matchesHolder(test.holder, test.now); actual != test.expected {
			t.Errorf("%s: matches = %t, expected %t", test.name, actual, test.expected)
		}
	}
}

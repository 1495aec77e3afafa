package engine

import (
	"errors"
	"testing"
)

func TestPushStateRefusesTooFewObjects(t *testing.T) {
	state := &UnsavedState{MinObjectCount: 2, Content: []byte(`{"lineage": "a", "serial": 3, "resources": [
		{"mode": "managed", "instances": [{}]}, {"mode": "data", "instances": [{}]}]}`)}
	if err := new(Root).PushState(t.Context(), state); !errors.Is(err, ErrPartialState) {
		t.Errorf("PushState returned %v, expected %v", err, ErrPartialState)
	}
}

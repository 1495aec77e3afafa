package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
)

// upstreamState is the current outputs of a root that another root may read.
type upstreamState struct {
	task    *Task
	outputs map[string]engine.Output
}

func (s upstreamState) hasSensitiveOutput() bool {
	for _, output := range s.outputs {
		if output.Sensitive {
			return true
		}
	}
	return false
}

// maskUpstreamSecrets masks the sensitive outputs of every root that this root reads, directly or transitively, and
// returns the outputs that it could read. Indirect sources are included because terraform_remote_state and Terragrunt
// dependencies drop the sensitive flag, so a secret can pass through a root unmarked.
func (t *Task) maskUpstreamSecrets(ctx context.Context) []upstreamState {
	sources := t.Source.Snapshot.ListOutputSources(t.Root.Name)
	for _, root := range append([]*roots.Root{t.Root}, sources...) {
		if root.HasExternalDependency() {
			t.redaction.withholdAllValues("%s has a Terragrunt dependency that is not a root, so it is not known "+
				"which of its outputs are secret. Add that unit to `roots`.", root.Name)
		}
	}
	var states []upstreamState
	for _, root := range sources {
		source := t.getSibling(root.Name)
		outputs, err := source.readOutputs(ctx)
		if err == nil {
			states = append(states, upstreamState{task: source, outputs: outputs})
			continue
		}
		// Withhold all values, because the secrets of source are unknown. The exception is a source whose own upstream
		// root has no outputs: such a source was never applied, and so has no secrets.
		if failure, ok := errors.AsType[*engine.Failure](err); !ok || !failure.MissingUpstream {
			t.redaction.withholdAllValues("the outputs of %s could not be read to learn which are secret. "+
				"Fix that root, or let this Op read its state.", root.Name)
		}
	}
	return states
}

// maskTransitiveSecrets masks the secrets that the roots in upstream have read from other states, and may expose in an
// output that is not marked sensitive. Those are the outputs of external states, and secrets that were rotated after
// the upstream root's last apply.
func (t *Task) maskTransitiveSecrets(ctx context.Context, upstream []upstreamState) {
	hasSensitiveOutput := map[string]bool{}
	for _, state := range upstream {
		hasSensitiveOutput[state.task.Root.Name] = state.hasSensitiveOutput()
	}
	// Process the most distant upstream root first, because its secrets determine which outputs of its downstream roots
	// may be secret.
	for _, state := range slices.Backward(upstream) {
		source := state.task
		name := source.Root.Name
		readsSecret := slices.ContainsFunc(t.Source.Snapshot.ListOutputSources(name), func(root *roots.Root) bool {
			return hasSensitiveOutput[root.Name]
		})
		mayPassSecrets := readsSecret || source.Root.HasExternalStateReads()
		if len(state.outputs) == 0 || source.engineRoot.IsLive() || !mayPassSecrets {
			continue
		}
		reads, err := readOnce(t.session, []any{name, state.outputs}, func() ([]disclosure.StateRead, error) {
			stateFile, err := source.engineRoot.ReadStateFile(ctx)
			if err != nil {
				return nil, err
			}
			return disclosure.ParseStoredReads(stateFile)
		})
		if err != nil {
			t.redaction.withholdAllValues("the state of %s could not be read to learn which secrets it passes on. "+
				"Let this Op read that state.", name)
		}
		t.maskStateReadSecrets(ctx, source, upstream, reads, nil)
	}
}

// maskStateReadSecrets masks the secrets that the root of reader gets from its terraform_remote_state data sources, so
// that the text of t does not show them. reader is t or one of its upstream tasks. reads has the current values of
// those data sources, and priorReads has their values at the last apply. upstream has the outputs of the upstream
// roots; any other state in reads is read from its backend. A state that appears only in priorReads is not read,
// because it may have been deleted, and some backends would create it again.
func (t *Task) maskStateReadSecrets(
	ctx context.Context, reader *Task, upstream []upstreamState, reads, priorReads []disclosure.StateRead,
) {
	currentOutputs := make([]map[string]engine.Output, len(reads))
	for i, read := range reads {
		outputs, isFound := findUpstreamOutputs(upstream, read)
		if !isFound {
			outputs = t.readExternalOutputs(ctx, reader, read)
		}
		currentOutputs[i] = outputs
		t.maskReadOutputs(read, outputs)
	}
	for _, prior := range priorReads {
		outputs, _ := findUpstreamOutputs(upstream, prior)
		if index := slices.IndexFunc(reads, prior.HasSameLocation); index >= 0 {
			outputs = currentOutputs[index]
		}
		t.maskReadOutputs(prior, outputs)
	}
}

// readExternalOutputs returns the outputs of the state that read refers to, which belongs to no root, and masks the
// sensitive ones. It uses the credentials of reader. On failure it adds a note and returns nil.
func (t *Task) readExternalOutputs(
	ctx context.Context, reader *Task, read disclosure.StateRead,
) map[string]engine.Output {
	outputs, err := readOnce(t.session, read, func() (map[string]engine.Output, error) {
		return reader.engineRoot.ReadRemoteOutputs(ctx, read.RemoteState)
	})
	if err != nil {
		t.redaction.addNote(fmt.Sprintf("Every output of a remote state on the %s backend is masked, because Sluice "+
			"could not read which are sensitive. Make that state's configuration a root "+
			"to see its non-sensitive outputs.",
			read.Backend))
	}
	t.session.maskSensitiveOutputs(outputs)
	return outputs
}

// maskReadOutputs masks each value that the data source read returned and that is, or may be, secret. outputs has the
// current outputs of the remote state, which show which values are sensitive.
func (t *Task) maskReadOutputs(read disclosure.StateRead, outputs map[string]engine.Output) {
	secrets, possibleSecrets := read.ClassifyOutputs(outputs, t.getDisclosurePolicy().MaskValues)
	t.session.Masks.Add(secrets...)
	t.redaction.possibleSecrets.Add(possibleSecrets...)
	if len(secrets)+len(possibleSecrets) > 0 {
		t.redaction.readsSensitiveOutput = true
	}
}

// findUpstreamOutputs returns the outputs of the state in upstream that read refers to, and whether it found one. It
// compares outputs instead of locations, so it works for a computed location too. A read without outputs has no
// secrets, so it counts as found even without a match.
func findUpstreamOutputs(upstream []upstreamState, read disclosure.StateRead) (map[string]engine.Output, bool) {
	for _, state := range upstream {
		if read.MatchesOutputs(state.outputs) {
			return state.outputs, true
		}
	}
	return nil, len(read.Outputs) == 0
}

func (s *Session) maskSensitiveOutputs(outputs map[string]engine.Output) {
	for _, output := range outputs {
		if output.Sensitive {
			s.Masks.Add(changeset.ListScalars(output.Value)...)
		}
	}
}

// readOnce calls read once per session for each key, and returns the cached result afterwards, because many roots read
// the same few states. Keys are compared by their JSON encoding. A key that cannot be encoded is not cached.
func readOnce[T any](s *Session, key any, read func() (T, error)) (T, error) {
	encodedKey, err := json.Marshal(key)
	if err != nil {
		return read()
	}
	cached, _ := s.stateReads.LoadOrStore(string(encodedKey), sync.OnceValues(read))
	return cached.(func() (T, error))()
}

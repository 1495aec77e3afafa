package ops

import (
	"context"

	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/ops/result"
)

// RecoverOptions configure the decryption of a recovery file.
type RecoverOptions struct {
	// Identities are the files of age or SSH private keys. Default: the keys that "sluice init" created on this
	// machine.
	Identities []string
	// ReadPassphrase, if set, prompts for the passphrase of the SSH key at path.
	ReadPassphrase func(path string) ([]byte, error)
}

// Recover pushes the state in a recovery file to its root's backend, without force, and records that in the ledger. It
// rejects a file that is not from the root's last apply. It never overwrites a newer state, or a state with a different
// lineage ID.
func (p *Project) Recover(ctx context.Context, file string, options RecoverOptions) (*result.Run, error) {
	return operation.Recover(ctx, p.project, file, operation.RecoverOptions(options))
}

// ExportRecoveryFile writes the state in a recovery file to the new file outputPath, with mode 0600. It pushes nothing.
func ExportRecoveryFile(file, outputPath string, options RecoverOptions) error {
	return operation.ExportRecoveryFile(file, outputPath, operation.RecoverOptions(options))
}

// DiscardUnsavedState records that the unsaved state of a root will not be pushed, because a person has repaired
// the backend's state by other means. The root's next apply needs an approval, whatever its gate.
func (p *Project) DiscardUnsavedState(ctx context.Context, root, reason string) (*result.Run, error) {
	return operation.DiscardUnsavedState(ctx, p.project, root, reason)
}

// CollectRecoveryFiles writes a recovery file for each unsaved state that remains from a killed run of the project. It
// first waits for the engine processes of those runs to exit. In a CI job, it then writes encrypted copies of that
// job's recovery files to the artifact directory.
func (p *Project) CollectRecoveryFiles(ctx context.Context) error {
	return operation.CollectRecoveryFiles(ctx, p.project)
}

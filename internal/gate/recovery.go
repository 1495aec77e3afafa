package gate

import (
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// SelectRecoveryKeys returns the public keys to which an unsaved state is encrypted. activeSettings may be nil.
//
// A recovery key can decrypt a state, so a key that the commit adds is used only after the commit's settings are
// approved. A key that the commit removes is dropped immediately, unless no key would remain.
func SelectRecoveryKeys(commitSettings, activeSettings *ledger.Settings, now time.Time) []string {
	commitKeys := listRecoveryKeys(commitSettings, now)
	if activeSettings == nil || !hasRestrictions(activeSettings) && len(commitKeys) > 0 {
		return commitKeys
	}
	activeKeys := listRecoveryKeys(activeSettings, now)
	commonKeys := slices.DeleteFunc(slices.Clone(activeKeys), func(key string) bool {
		return !slices.Contains(commitKeys, key)
	})
	if len(commonKeys) > 0 {
		return commonKeys
	}
	return activeKeys
}

// listRecoveryKeys returns the recovery keys and signers' keys of settings that are valid age recipients.
func listRecoveryKeys(settings *ledger.Settings, now time.Time) []string {
	signers, _ := sshsig.ParseSigners(spec.SignersFile, settings.Signers) // An invalid line contributes no key.
	keys := textutil.SortUnique(slices.Concat(settings.RecoveryKeys, signers.ListKeys(now)))
	return slices.DeleteFunc(keys, func(key string) bool {
		_, err := recovery.ParseRecipient(key)
		return err != nil
	})
}

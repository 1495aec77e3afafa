package gate

import (
	"slices"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestSelectRecoveryKeys(t *testing.T) {
	generateKey := func() string {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			t.Fatal(err)
		}
		return identity.Recipient().String()
	}
	newSettings := func(gate spec.Gate, keys ...string) *ledger.Settings {
		return &ledger.Settings{Gates: map[string]ledger.GateSettings{"apply": {Gate: gate}}, RecoveryKeys: keys}
	}
	const signerKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAII3yxWc/EKx4LhWyV4ws3Th8/qZCFmCE1L0y8SAJztJ5"
	first, second := generateKey(), generateKey()
	newGated := func(keys ...string) *ledger.Settings { return newSettings(spec.Always, keys...) }
	for name, test := range map[string]struct {
		commit, active *ledger.Settings
		expected       []string
	}{
		"first run":            {newGated(first), nil, []string{first}},
		"unapproved addition":  {newGated(first, second), newGated(first), []string{first}},
		"unapproved first key": {newSettings(spec.Never, first), newGated(), nil},
		"removal":              {newGated(first), newGated(first, second), []string{first}},
		"unapproved rotation":  {newGated(second), newGated(first), []string{first}},
		"no gate":              {newSettings(spec.Never, second), newSettings(spec.Never, first), []string{second}},
		"signer":               {&ledger.Settings{Signers: "reviewer " + signerKey}, nil, []string{signerKey}},
		"expired signer":       {&ledger.Settings{Signers: `reviewer valid-before="20200101" ` + signerKey}, nil, nil},
	} {
		if actual := SelectRecoveryKeys(test.commit, test.active, time.Now()); !slices.Equal(actual, test.expected) {
			t.Errorf("%s: keys = %v, expected %v", name, actual, test.expected)
		}
	}
}

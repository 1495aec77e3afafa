package ledger

import "github.com/sluice-ci/sluice/ops/spec"

// Settings are all the configuration values that affect a gate's decision. Their JSON encoding is hashed, so a new
// field must be omitted when it is empty.
type Settings struct {
	// Gates is keyed by Op name.
	Gates    map[string]GateSettings `json:"gates"`
	Approval spec.Approval           `json:"approval"`
	// Signers is the content of allowed_signers.
	Signers string      `json:"signers,omitempty"`
	Policy  spec.Policy `json:"policy"`
	// PolicyRules is the digest of the files in the policy's directories.
	PolicyRules string               `json:"policy_rules,omitempty"`
	Unstable    []UnstableAttributes `json:"unstable,omitempty"`
	// RecoveryKeys are the public keys to which a state is encrypted if the backend rejects it.
	RecoveryKeys []string `json:"recovery_keys,omitempty"`
}

// GateSettings configure the gate of one Op. Branch and Roots are set only if the gate lets some plans through without
// an approval. They limit that exemption to one branch and to the matching roots.
type GateSettings struct {
	Gate   spec.Gate `json:"gate"`
	Branch string    `json:"branch,omitempty"`
	Roots  []string  `json:"roots,omitempty"`
	// AlwaysGatedRoots are applied after a gate step, so they need an approval regardless of Gate.
	AlwaysGatedRoots []string `json:"always,omitempty"`
}

// UnstableAttributes lists the attributes that the roots matching Dir exclude from their plan digests.
type UnstableAttributes struct {
	Dir        string   `json:"dir"`
	Attributes []string `json:"attributes"`
}

package docs_test

// exampleByPage maps each page with transcripts to the example in which each of its sections starts.
// examples/README.md describes the conventions of transcripts.
var exampleByPage = map[string]string{
	"examples/plan-on-pr/README.md":      "plan-on-pr",
	"examples/apply-gated/README.md":     "apply-gated",
	"examples/scheduled-watch/README.md": "scheduled-watch",
	"docs/gates.md":                      "apply-gated",
	"docs/ledger.md":                     "apply-gated",
	"docs/recovery.md":                   "apply-gated",
	"docs/policy.md":                     "apply-gated",
	"docs/existing-repository.md":        "apply-gated",
	"docs/drift.md":                      "scheduled-watch",
	"docs/lint.md":                       "plan-on-pr",
	"docs/by-hand.md":                    "plan-on-pr",
	"docs/custom-ops.md":                 "plan-on-pr",
	"docs/destroy.md":                    "plan-on-pr",
}

package result

// RootList lists roots in run order.
type RootList struct {
	Version int           `json:"version"`
	Roots   []ListedRoot  `json:"roots"`
	Removed []RemovedRoot `json:"removed"`
	// Unresolved are the reads of remote state that match no root.
	Unresolved []string `json:"unresolved,omitempty"`
	// Warnings name the files that declare infrastructure which Sluice does not plan, such as a Terragrunt stack.
	Warnings []string `json:"warnings,omitempty"`
}

// ListedRoot is a root and its position in the run order.
type ListedRoot struct {
	Name      string   `json:"name"`
	Dir       string   `json:"dir"`
	Wave      int      `json:"wave"`
	DependsOn []string `json:"depends_on"`
	// Reasons explain why the root was selected.
	Reasons []string `json:"why"`
	// AlwaysPlanned is true for a root with an input that Sluice cannot track. Reasons gives the file and line.
	AlwaysPlanned bool `json:"always_planned,omitempty"`
	// Excluded explains why Terragrunt does not run the unit.
	Excluded string `json:"excluded,omitempty"`
	// Error states which of the root's files cannot be read.
	Error string `json:"error,omitempty"`
}

// StatusReport compares the checked-out commit with the ledger.
type StatusReport struct {
	Version int           `json:"version"`
	Commit  string        `json:"commit"`
	Roots   []StatusEntry `json:"roots"`
	// Removed are the roots that were applied and then deleted from the repository.
	Removed []StatusEntry `json:"removed"`
	// Ops lists the Ops of kind steps that have a push trigger and have not completed at this commit.
	Ops   []StatusEntry `json:"ops,omitempty"`
	Gates []*Request    `json:"gates"`
	// SavedPlans are the plans that "sluice plan" saved on this machine.
	SavedPlans []SavedPlan `json:"runs"`
}

// StatusEntry is the status of one root or Op.
type StatusEntry struct {
	Name string `json:"name"`
	// Status is current, owed, waiting, failed, applying, inspection-required, teardown-failed, excluded or removed.
	Status string `json:"status"`
	// State is the location of the root's state.
	State         string `json:"state"`
	AppliedCommit string `json:"applied,omitempty"`
	Reason        string `json:"why,omitempty"`
	NextCommand   string `json:"next,omitempty"`
}

// RecordedRoots lists the roots that "sluice baseline" or "sluice abandon" recorded in the ledger.
type RecordedRoots struct {
	Version int      `json:"version"`
	Roots   []string `json:"roots"`
	// Waiting are the roots that a baseline skipped, because they have requested an approval for changes.
	Waiting []string `json:"waiting,omitempty"`
}

// Snapshot describes a recorded list of the deployed resources.
type Snapshot struct {
	Version int `json:"version"`
	// Commit is on the ledger's branch.
	Commit    string `json:"commit"`
	Roots     int    `json:"roots"`
	Resources int    `json:"resources"`
	// Unread names the roots whose state could not be read.
	Unread []string `json:"unread"`
}

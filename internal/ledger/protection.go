package ledger

import "github.com/sluice-ci/sluice/forge"

// DescribeBranchProtection returns the instructions for protecting [Branch] on a forge of the given kind.
func DescribeBranchProtection(kind forge.Kind) string {
	instructions := "Protect the branch " + Branch + " against force pushes and deletion, but let the jobs push to it."
	if kind == forge.Forgejo {
		instructions += " A job's own token cannot push to a protected branch, so first give the apply " +
			"the token of a dedicated account: variables: {SLUICE_TOKEN: {secret: SLUICE_TOKEN}}."
	}
	return instructions
}

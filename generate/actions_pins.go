package generate

import (
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/yamlout"
)

// The actions that generated workflows use, each pinned to the commit of a release.
var (
	checkoutAction = pinAction("actions/checkout", "3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1")
	cacheAction    = pinAction("actions/cache", "27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5")
	setupGoAction  = pinAction("actions/setup-go", "b7ad1dad31e06c5925ef5d2fc7ad053ef454303e", "v7.0.0")

	awsAction = pinAction("aws-actions/configure-aws-credentials", "e6de054238d6b7531b4efff3b6587d9aade6a06c", "v6.2.3")
	gcpAction = pinAction("google-github-actions/auth", "7c6bc770dae815cd3e89ee6cdf493a5fab2cc093", "v3.0.0")

	azureAction = pinAction("azure/login", "f5d393ae46f8fde4be8b75f32e3fc50e654ad0ca", "v3.0.1")

	// GitHub's artifact actions reject other servers, so Forgejo maintains patched forks.
	uploadActions = map[forge.Kind]yamlout.CommentedString{
		forge.GitHub:  pinAction("actions/upload-artifact", "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
		forge.Forgejo: pinAction("forgejo/upload-artifact", "16871d9e8cfcf27ff31822cac382bbb5450f1e1e", "v4"),
	}
	downloadActions = map[forge.Kind]yamlout.CommentedString{
		forge.GitHub:  pinAction("actions/download-artifact", "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
		forge.Forgejo: pinAction("forgejo/download-artifact", "d8d0a99033603453ad2255e58720b460a0555e1e", "v4"),
	}
)

// pinAction returns the value of a step's "uses" key, in the form "REPOSITORY@COMMIT # VERSION".
func pinAction(repository, commit, version string) yamlout.CommentedString {
	return yamlout.CommentedString{Text: repository + "@" + commit, Comment: version}
}

package install

import (
	"fmt"
	"strings"

	"golang.org/x/mod/semver"
)

// release names the files that a vendor publishes for one version of a program on one platform.
type release struct {
	// baseURL is the URL of the directory that contains the files.
	baseURL string
	// assetFile is the executable, or an archive that contains it.
	assetFile    string
	checksumFile string
	// signatureFile is a detached OpenPGP signature of checksumFile by publicKey. Both are empty for a release that
	// has no such signature. They depend only on the program and version, so a server cannot disable verification.
	signatureFile, publicKey string
	// executable is the program's file name, both when installed and inside an archive.
	executable string
}

// findRelease returns the release of the program name for goos and goarch. found is false for an unknown name.
func findRelease(name, version, goos, goarch string) (result release, found bool) {
	executableSuffix, archiveFormat := "", "tar.gz"
	if goos == "windows" {
		executableSuffix, archiveFormat = ".exe", "zip"
	}
	result = release{
		assetFile:    fmt.Sprintf("%s_%s_%s_%s.zip", name, version, goos, goarch),
		checksumFile: fmt.Sprintf("%s_%s_SHA256SUMS", name, version),
		executable:   name + executableSuffix,
	}
	switch name {
	case "tofu":
		result.baseURL = getGitHubReleaseURL("opentofu/opentofu", version)
		if !isOlderThan(version, firstSignedOpenTofu) {
			result.requireSignature(".gpgsig", openTofuKey)
		}
	case "terraform":
		result.baseURL = "https://releases.hashicorp.com/terraform/" + version
		if isOlderThan(version, "1.0.0") {
			// Use the signature file whose name has the current key's ID. Before April 2021, HashiCorp made the ".sig"
			// files with a key that is now revoked, and it later signed those releases again.
			result.requireSignature(".72D7468F.sig", hashiCorpKey)
		} else {
			result.requireSignature(".sig", hashiCorpKey)
		}
	case "terragrunt":
		result.baseURL = getGitHubReleaseURL("gruntwork-io/terragrunt", version)
		// Download the plain executable, because only recent releases also have archives.
		result.assetFile = fmt.Sprintf("terragrunt_%s_%s%s", goos, goarch, executableSuffix)
		result.checksumFile = "SHA256SUMS"
		if !isOlderThan(version, firstSignedTerragrunt) {
			result.requireSignature(".gpgsig", gruntworkKey)
		}
	case "choudoufu":
		result.baseURL = getGitHubReleaseURL("INTENTIUS/choudoufu", version)
		result.assetFile = fmt.Sprintf("choudoufu_v%s_%s_%s.%s", version, goos, goarch, archiveFormat)
		result.checksumFile = "SHA256SUMS"
	case "conftest":
		platform := strings.ToUpper(goos[:1]) + goos[1:] + "_" + strings.Replace(goarch, "amd64", "x86_64", 1)
		result.baseURL = getGitHubReleaseURL("open-policy-agent/conftest", version)
		result.assetFile = fmt.Sprintf("conftest_%s_%s.%s", version, platform, archiveFormat)
		result.checksumFile = "checksums.txt"
	}
	return result, result.baseURL != ""
}

// requireSignature makes the release require a signature by publicKey. The signature file's name is the checksum file's
// name followed by suffix.
func (r *release) requireSignature(suffix, publicKey string) {
	r.signatureFile, r.publicKey = r.checksumFile+suffix, publicKey
}

func getGitHubReleaseURL(repository, version string) string {
	return "https://github.com/" + repository + "/releases/download/v" + version
}

// isOlderThan reports whether version is older than threshold. It returns false if version is not valid SemVer, so that
// such a version requires a signature.
func isOlderThan(version, threshold string) bool {
	return semver.IsValid("v"+version) && semver.Compare("v"+version, "v"+threshold) < 0
}

package install

import "testing"

func TestReleaseFileNames(t *testing.T) {
	const (
		choudoufuURL = "https://github.com/INTENTIUS/choudoufu/releases/download/v1.2.3"
		conftestURL  = "https://github.com/open-policy-agent/conftest/releases/download/v1.2.3"
	)
	for _, test := range []struct{ name, goos, goarch, baseURL, assetFile, checksumFile, executable string }{
		{
			"tofu", "linux", "arm64", "https://github.com/opentofu/opentofu/releases/download/v1.2.3",
			"tofu_1.2.3_linux_arm64.zip", "tofu_1.2.3_SHA256SUMS", "tofu",
		},
		{
			"terraform", "windows", "amd64", "https://releases.hashicorp.com/terraform/1.2.3",
			"terraform_1.2.3_windows_amd64.zip", "terraform_1.2.3_SHA256SUMS", "terraform.exe",
		},
		{
			"terragrunt", "windows", "amd64", "https://github.com/gruntwork-io/terragrunt/releases/download/v1.2.3",
			"terragrunt_windows_amd64.exe", "SHA256SUMS", "terragrunt.exe",
		},
		{
			"choudoufu", "windows", "arm64", choudoufuURL,
			"choudoufu_v1.2.3_windows_arm64.zip", "SHA256SUMS", "choudoufu.exe",
		},
		{"choudoufu", "linux", "amd64", choudoufuURL, "choudoufu_v1.2.3_linux_amd64.tar.gz", "SHA256SUMS", "choudoufu"},
		{
			"conftest", "darwin", "amd64", conftestURL,
			"conftest_1.2.3_Darwin_x86_64.tar.gz", "checksums.txt", "conftest",
		},
		{
			"conftest", "windows", "arm64", conftestURL,
			"conftest_1.2.3_Windows_arm64.zip", "checksums.txt", "conftest.exe",
		},
	} {
		release, _ := findRelease(test.name, "1.2.3", test.goos, test.goarch)
		actual := [...]string{release.baseURL, release.assetFile, release.checksumFile, release.executable}
		expected := [...]string{test.baseURL, test.assetFile, test.checksumFile, test.executable}
		if actual != expected {
			t.Errorf("the release is %q, expected %q", actual, expected)
		}
	}
}

func TestSignatureIsRequiredFromTheFirstSignedVersion(t *testing.T) {
	for _, test := range []struct{ name, version, expectedFile, expectedKey string }{
		{"tofu", "1.6.0-rc1", "", ""},
		{"tofu", "1.6.0", "tofu_1.6.0_SHA256SUMS.gpgsig", openTofuKey},
		{"tofu", "1.10.0-beta1", "tofu_1.10.0-beta1_SHA256SUMS.gpgsig", openTofuKey},
		{"tofu", "1.09.0", "tofu_1.09.0_SHA256SUMS.gpgsig", openTofuKey},
		{"terraform", "0.14.7", "terraform_0.14.7_SHA256SUMS.72D7468F.sig", hashiCorpKey},
		{"terraform", "1.5.7", "terraform_1.5.7_SHA256SUMS.sig", hashiCorpKey},
		{"terragrunt", "0.97.2", "", ""},
		{"terragrunt", "0.98.0", "SHA256SUMS.gpgsig", gruntworkKey},
		{"choudoufu", "0.22.0", "", ""},
		{"conftest", "0.68.0", "", ""},
	} {
		actual, _ := findRelease(test.name, test.version, "linux", "amd64")
		if actual.signatureFile != test.expectedFile {
			t.Errorf("%s %s has the signature file %q, expected %q",
				test.name, test.version, actual.signatureFile, test.expectedFile)
		}
		if actual.publicKey != test.expectedKey {
			t.Errorf("%s %s has the wrong public key", test.name, test.version)
		}
	}
}

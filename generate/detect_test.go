package generate

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/sluice-ci/sluice/ops/spec"
)

func newFileSystem(contentsByPath map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for path, content := range contentsByPath {
		files[path] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

func TestChooseBinary(t *testing.T) {
	const (
		terraformLock = `# This file is maintained automatically by "terraform init".`
		tofuLock      = `# This file is maintained automatically by "tofu init".`
	)
	for _, test := range []struct {
		files     map[string]string
		installed string
		expected  spec.Binary
	}{
		{nil, "", spec.Tofu},
		{nil, "terraform", spec.Terraform},
		{map[string]string{"live/a/.terraform.lock.hcl": terraformLock}, "tofu", spec.Terraform},
		{map[string]string{"live/a/.terraform.lock.hcl": tofuLock}, "terraform", spec.Tofu},
		{map[string]string{".terraform-version": "1.9.0", ".terraform/modules/m/main.tofu": ""}, "", spec.Terraform},
		{map[string]string{".terraform-version": "1.9.0", "main.tofu": ""}, "", spec.Tofu},
		{map[string]string{"a/estate.chdf.hcl": "", "a/.terraform.lock.hcl": tofuLock}, "tofu", spec.Choudoufu},
		{map[string]string{"a/main.tofu": "terraform {\n  live {}\n}"}, "tofu", spec.Choudoufu},
		{map[string]string{"a/main.tf": "resource \"a\" \"b\" {\n  live {}\n}"}, "tofu", spec.Tofu},
	} {
		binDir := t.TempDir()
		if test.installed != "" {
			if err := os.WriteFile(filepath.Join(binDir, test.installed), nil, 0o755); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("PATH", binDir)
		if actual := chooseBinary(findUsedPrograms(newFileSystem(test.files))); actual != test.expected {
			t.Errorf("%v with %q on PATH: the engine is %s, expected %s",
				test.files, test.installed, actual, test.expected)
		}
	}
}

func TestReadPinnedVersion(t *testing.T) {
	for _, test := range []struct{ versionFile, toolVersions, expected string }{
		{"", "", ""},
		{"\ufeff1.9.0\r\n", "opentofu 1.8.0\n", "1.9.0"},
		{"", "nodejs 26.0.0\nopentofu 1.8.0\n", "1.8.0"},
		{"", "opentofu", ""},
		{"latest", "", ""},
	} {
		files := newFileSystem(map[string]string{
			".opentofu-version": test.versionFile, ".tool-versions": test.toolVersions,
		})
		if actual := readPinnedVersion(files, "tofu"); actual != test.expected {
			t.Errorf("%+v: the version is %q", test, actual)
		}
	}
}

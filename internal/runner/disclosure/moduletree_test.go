package disclosure

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestReadVocabularyCoversModuleTreeAndTemplates(t *testing.T) {
	directory := t.TempDir()
	files := fstest.MapFS{}
	for name, source := range map[string]string{
		"app/main.tf":                         `module "m" { source = "../shared" }`,
		"app/.terraform/modules/modules.json": `{"Modules": [{"Dir": ".terraform/modules/n"}]}`,
		"app/.terraform/modules/n/main.tf":    `variable "downloaded_input" { default = "literal_secret" }`,
		"shared/main.tf": `module "cycle" { source = "../app" }
			variable "local_input" {}
			output "a" { value = file("${path.module}/scripts/user_data.sh") }
			output "b" { value = templatefile("${path.module}/t.tpl", { key = "argument_secret" }) }`,
		"shared/t.tpl": "template_secret ${cluster_name}",
	} {
		files[name] = &fstest.MapFile{Data: []byte(source)}
	}
	if err := os.CopyFS(directory, files); err != nil {
		t.Fatal(err)
	}
	const public = `"downloaded_input" "local_input" "../shared/scripts/user_data.sh" "cluster_name" t.tpl:1,3-15 `
	vocabulary := ReadVocabulary(filepath.Join(directory, "app"))
	actual := WithholdValues(public+"literal_secret, argument_secret, template_secret", vocabulary)
	if expected := public + "***, ***, ***"; actual != expected {
		t.Errorf("actual: %s\nexpected: %s", actual, expected)
	}
}

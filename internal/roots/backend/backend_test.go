package backend_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots/backend"
)

// parseSettings parses key=value pairs that are separated by semicolons.
func parseSettings(text string) map[string]string {
	config := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(field, "=")
		config[key] = value
	}
	return config
}

func TestResolveLocation(t *testing.T) {
	for _, test := range []struct{ kind, config, workspace, expected string }{
		{"local", "", "", "local://terraform.tfstate"},
		{"local", "path=./a/../b.tfstate", "default", "local://b.tfstate"},
		{"local", "path=ignored", "dev", "local://terraform.tfstate.d/dev/terraform.tfstate"},
		{"s3", "bucket=b;key=k;secret_key=hunter2;endpoint=https://s3.eu-west-1.amazonaws.com", "", "s3://b/k"},
		{"s3", "bucket=b;key=k", "dev", "s3://b/env:/dev/k"},
		{
			"s3", "bucket=b;key=k;workspace_key_prefix=w;endpoints.s3=http://user:hunter2@Store:9000", "dev",
			"s3://store:9000/b/w/dev/k",
		},
		{"gcs", "bucket=b;prefix=/p/", "", "gcs://b/p/default.tfstate"},
		{"azurerm", "storage_account_name=a;container_name=c;key=k", "dev", "azurerm://a/c/kenv:dev"},
		{"consul", "address=consul:8500;path=p", "dev", "consul://consul:8500/p-env:dev"},
		{"kubernetes", "secret_suffix=s", "", "kubernetes://default/tfstate-default-s"},
		{"oss", "bucket=b", "dev", "oss://b/env:/dev/terraform.tfstate"},
		{"cos", "bucket=b;prefix=p", "", "cos://b/p/terraform.tfstate"},
		{"oci", "namespace=n;bucket=b;key=k", "", "oci://n/b/k"},
		{"http", "address=https://user:hunter2@host/state/a/?private_token=hunter2", "", "http://host/state/a"},
		{
			"pg", "conn_str=postgres://user:hunter2@host/db?password=hunter2;schema_name=s", "",
			"pg://host:5432/db/s.states/default",
		},
		{"pg", "conn_str=host=host dbname=db password=hunter2;schema_name=s", "", "pg://host:5432/db/s.states/default"},
		{"cloud", "hostname=app.terraform.io;organization=o;workspaces.name=w;token=hunter2", "", "remote://o/w"},
		{"remote", "organization=o;workspaces.prefix=app-", "dev", "remote://o/app-dev"},

		{"s3", "key=k", "", ""},
		{"s3", "bucket=b;key=" + backend.Unknown, "", ""},
		{"gcs", "bucket=b;" + backend.Unknown + "=", "", ""},
		{"cloud", "organization=o", "", ""},
		{"http", "address=https://user:12/hunter2@host/state", "", ""},
		{"pg", "conn_str=password='a host=hunter2' dbname=db", "", ""},
		{"pg", "schema_name=s", "", ""},
		{"other", "path=p", "", ""},
	} {
		actual, ok := backend.ResolveLocation(test.kind, parseSettings(test.config), test.workspace)
		if actual != test.expected || ok != (test.expected != "") {
			t.Errorf("ResolveLocation(%q, %q, %q) = %q, %t, expected %q",
				test.kind, test.config, test.workspace, actual, ok, test.expected)
		}
	}
}

func TestQueryDistinguishesStatesWithoutAppearingInTheLocation(t *testing.T) {
	first, _ := backend.ResolveLocation("http", map[string]string{"address": "https://host/s?id=first"}, "")
	second, _ := backend.ResolveLocation("http", map[string]string{"address": "https://host/s?id=second"}, "")
	if first == second || strings.Contains(first, "first") {
		t.Errorf("the locations are %q and %q, expected different ones without the query text", first, second)
	}
}

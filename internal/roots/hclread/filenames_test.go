package hclread_test

import (
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

func TestIsLoadedFile(t *testing.T) {
	fileExists := func(name string) bool {
		return slices.Contains([]string{"a.tf/replaced.tofu", "json.tofu.json"}, name)
	}
	for name, expected := range map[string]struct{ terraform, openTofu bool }{
		"main.tf":               {true, true},
		"main.tf.json":          {true, true},
		"main.tofu":             {false, true},
		"a.tf/replaced.tf":      {true, false},
		"a.tf/replaced.tf.json": {true, true},
		"json.tf.json":          {true, false},
		"json.tf":               {true, true},
		"app/.hidden.tf":        {false, false},
		".config/main.tf":       {true, true},
		"main.tfvars":           {false, false},
		"main.json":             {false, false},
	} {
		if actual := hclread.IsLoadedFile(name, false, fileExists); actual != expected.terraform {
			t.Errorf("Terraform loads %s: %t, expected %t", name, actual, expected.terraform)
		}
		if actual := hclread.IsLoadedFile(name, true, fileExists); actual != expected.openTofu {
			t.Errorf("OpenTofu loads %s: %t, expected %t", name, actual, expected.openTofu)
		}
	}
}

func TestIsOverrideFile(t *testing.T) {
	for name, expected := range map[string]bool{
		"override.tf":              true,
		"app/a_override.tofu.json": true,
		"nooverride.tf":            false,
		"a_override/main.tf":       false,
	} {
		if actual := hclread.IsOverrideFile(name); actual != expected {
			t.Errorf("IsOverrideFile(%q) = %t, expected %t", name, actual, expected)
		}
	}
}

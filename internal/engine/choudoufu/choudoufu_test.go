package choudoufu

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("-expected +actual:\n%s", diff)
	}
}

func TestListingWithAPartialFailureIsIncomplete(t *testing.T) {
	const document = "{\n  \"items\": [{\"id\": \"x\", \"tags\": {\"note\": \"Tagging index unavailable\"}}]\n}\n"
	listing, err := DecodeListing([]byte(document), []byte("Warning: another"))
	if err != nil || len(listing.Items) != 1 {
		t.Errorf("DecodeListing returned %v, %v; expected one item", listing, err)
	}
	for _, test := range []struct {
		stdout, stderr string
		expected       error
	}{
		{document, "Warning: IAM role listing\nunavailable", ErrIncompleteListing},
		{document + "Warning: Tagging index unavailable", "", ErrIncompleteListing},
		{`{"consistent": true, "stabilized": false}`, "", ErrIncompleteListing},
		{`{"gaps_skipped": "no schemas"}`, "", ErrIncompleteListing},
		{"", "", ErrNoDocument},
		{"null", "", ErrNoDocument},
		{"{\n  \"items\": [", "", ErrNoDocument},
	} {
		if _, err := DecodeListing([]byte(test.stdout), []byte(test.stderr)); !errors.Is(err, test.expected) {
			t.Errorf("DecodeListing(%q, %q) returned %v, expected %v", test.stdout, test.stderr, err, test.expected)
		}
	}
}

func TestPhysicalIDShortensOnlyAnEC2ARN(t *testing.T) {
	assertEqual(t, ListedResource{ID: "arn:aws:ec2:us-east-1:000000000000:vpc/vpc-1"}.GetPhysicalID(), "vpc-1")
	const logGroupARN = "arn:aws:logs:us-east-1:000000000000:log-group:/prod/app"
	assertEqual(t, ListedResource{ID: logGroupARN}.GetPhysicalID(), logGroupARN)
}

func TestBlockedCheckAlwaysHasAReason(t *testing.T) {
	const withViolations = `{"blocked":true,"instances":[{"address":"a.b","refused":true,"rule":"r","reason":"why"}],` +
		`"refusals":[{"rule":"r"},{"rule":"s","reason":"too","sites":[{}]}]}`
	for document, expected := range map[string]string{
		`{"blocked":false}`: "",
		`{"blocked":true}`:  `live-check reported no reason; run "choudoufu live-check" in the root`,
		withViolations:      "a.b: r: why|s: too",
	} {
		result, err := DecodeCheckResult([]byte(document))
		assertEqual(t, err, nil)
		assertEqual(t, strings.Join(result.ListBlockingReasons(), "|"), expected)
	}
}

func TestFindRefusalInWrappedOutput(t *testing.T) {
	for output, expected := range map[string]Refusal{
		"Error: The approved plan belongs to a\ndifferent estate":       WrongEstate,
		"Error: The approved plan no longer\n  matches the live system": ApprovalMismatch,
		"Error: local-exec provisioner error":                           "",
	} {
		assertEqual(t, FindRefusal(output), expected)
	}
}

func TestCanResumeOnlyAFailedAttemptAtTheSameSet(t *testing.T) {
	for resumeFile, expected := range map[string]bool{
		`{"set_digest":"same","roots":[{"outcome":"failed"}]}`:                      true,
		`{"set_digest":"same","roots":[{"outcome":"failed"},{"outcome":"landed"}]}`: false,
		`{"set_digest":"other","roots":[{"outcome":"failed"}]}`:                     false,
		`{"set_digest":`: false,
	} {
		if actual := CanResume([]byte(resumeFile), "same"); actual != expected {
			t.Errorf("CanResume(%s) = %t, expected %t", resumeFile, actual, expected)
		}
	}
}

func TestReadConfig(t *testing.T) {
	const liveBlock = "terraform {\n  live {\n    estate = \"prod\"\n  }\n}\n"
	const policy = "policy {\n  undeclared_tagged = \"untag\"\n  undeclared_untagged = var.action\n}\n"
	blockPosition := Position{"main.tf", 2}
	for name, test := range map[string]struct {
		files    map[string]string
		expected *Config
	}{
		"no declaration": {map[string]string{"main.tf": "terraform {}\n"}, nil},
		"override file":  {map[string]string{"a_override.tf": liveBlock}, nil},
		"block and sidecar": {map[string]string{"main.tf": liveBlock, SidecarFileName: policy}, &Config{
			Position: blockPosition, Estate: "prod", Conflicts: []Position{{SidecarFileName, 1}},
			UndeclaredTagged:   PolicyRule{blockPosition, true},
			UndeclaredUntagged: PolicyRule{blockPosition, false},
		}},
		"policy with an unknown value": {map[string]string{SidecarFileName: policy}, &Config{
			Position:           Position{SidecarFileName, 1},
			UndeclaredTagged:   PolicyRule{Position{SidecarFileName, 2}, false},
			UndeclaredUntagged: PolicyRule{Position{SidecarFileName, 3}, true},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			readFile := func(path string) []byte {
				if content, exists := test.files[path]; exists {
					return []byte(content)
				}
				return nil
			}
			assertEqual(t, ReadConfig([]string{"a_override.tf", "main.tf"}, SidecarFileName, readFile), test.expected)
		})
	}
}

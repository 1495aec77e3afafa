package choudoufu

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/textutil"
)

const taggingCommand = `aws ec2 create-tags --resources 'vpc-1' ` +
	`--tags 'Key=tofu-estate,Value=prod' 'Key=tofu-address,Value=aws_vpc.a' --region 'eu-west-1'`

func newCandidate(address, identity, command string) adoptionCandidate {
	return adoptionCandidate{
		Address: address, Type: "aws_vpc", Identity: identity,
		Estate: "prod", AddressTagValue: address, Command: command,
	}
}

// decodeList decodes live-plan output that has CRLF line endings, unknown fields, and text around the JSON.
func decodeList(t *testing.T, adoptable, unowned []adoptionCandidate) *AdoptionList {
	t.Helper()
	fields := map[string]any{"estate": "prod", "adoptable": adoptable, "unowned": unowned, "bound": nil, "new": 1}
	document, _ := json.MarshalIndent(fields, "", "  ")
	output := "Reading {resources}...\r\n" + strings.ReplaceAll(string(document), "\n", "\r\n") + "\nWarning: later"
	list, err := DecodeAdoptionList([]byte(output))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func decodeAdoptable(t *testing.T, candidates ...adoptionCandidate) *AdoptionList {
	t.Helper()
	return decodeList(t, candidates, nil)
}

func TestAdoptionListText(t *testing.T) {
	list := decodeList(t, []adoptionCandidate{
		newCandidate("aws_vpc.twins", "vpc-3", taggingCommand),
		newCandidate("aws_vpc.a", "vpc-1", taggingCommand),
		newCandidate("aws_vpc.twins", "vpc-2", taggingCommand),
		newCandidate("aws_vpc.left", "vpc-4", taggingCommand),
		newCandidate("aws_vpc.right", "vpc-4", taggingCommand),
	}, []adoptionCandidate{
		newCandidate("aws_iam_role.a", "app\n  forged", ""),
		{Address: "aws_iam_role.b", Identity: "b", OwningEstate: "dev"},
		{Address: "aws_iam_role.c", Identity: "c"},
	})
	assertEqual(t, list.Counts, AdoptionCounts{Unowned: 8, Adoptable: 2, Contested: 4})
	assertEqual(t, list.FormatText(), `Resources by adoption status in the estate prod

Adoptable:
  aws_vpc.a <- vpc-1
      tofu-estate=prod tofu-address=aws_vpc.a
      `+strings.ReplaceAll(taggingCommand, "'", "")+`

Adoptable only manually (write the tags yourself):
  aws_iam_role.a <- "app\n  forged"
      tofu-estate=prod tofu-address=aws_iam_role.a
      choudoufu gives no command for it

Contested, and never tagged:
  aws_vpc.left <- vpc-4
      it matches another address too
  aws_vpc.right <- vpc-4
      it matches another address too
  aws_vpc.twins <- vpc-2
      2 resources match this address
  aws_vpc.twins <- vpc-3
      2 resources match this address

Not adoptable by this estate:
  aws_iam_role.b <- b
      the estate dev owns it
  aws_iam_role.c <- c
      choudoufu does not list it as adoptable by this estate
`)
}

// Approvals that are already in a ledger name the digest of exactly this document.
func TestDigestInputIsStable(t *testing.T) {
	const document = `["sluice-adoption 1",["net"],"prod",[{"Address":"aws_vpc.b","Type":"aws_vpc",` +
		`"Identity":"vpc-2","Estate":"prod","Marker":"aws_vpc.b","Verdict":"refused",` +
		`"Why":"choudoufu gives no command for it","Args":null}]]`
	list := decodeAdoptable(t, newCandidate("aws_vpc.b", "vpc-2", ""))
	assertEqual(t, list.ComputeDigest("net"), textutil.FormatSHA256([]byte(document)))
}

func TestDigestCoversTheRowsButNotTheirOrder(t *testing.T) {
	first := newCandidate("aws_vpc.a", "vpc-1", taggingCommand)
	second := newCandidate("aws_vpc.b", "vpc-2", "")
	inOtherRegion := newCandidate("aws_vpc.a", "vpc-1", strings.Replace(taggingCommand, "eu-", "us-", 1))
	digest := decodeAdoptable(t, first, second).ComputeDigest("net")
	assertEqual(t, decodeAdoptable(t, second, first).ComputeDigest("net"), digest)
	for changedInput, otherDigest := range map[string]string{
		"root":      decodeAdoptable(t, first, second).ComputeDigest("app"),
		"row count": decodeAdoptable(t, first).ComputeDigest("net"),
		"region":    decodeAdoptable(t, inOtherRegion, second).ComputeDigest("net"),
	} {
		if otherDigest == digest {
			t.Errorf("the digest ignores the %s", changedInput)
		}
	}
}

func TestResourceInTwoAdoptionListsIsContested(t *testing.T) {
	first := decodeAdoptable(t, newCandidate("aws_vpc.a", "vpc-1", taggingCommand))
	second := decodeAdoptable(t, newCandidate("aws_vpc.a", "vpc-1", taggingCommand))
	MarkContestedRows([]*AdoptionList{first, nil})
	assertEqual(t, first.Counts, AdoptionCounts{Unowned: 1, Adoptable: 1})
	MarkContestedRows([]*AdoptionList{first, nil, second})
	for _, list := range []*AdoptionList{first, second} {
		assertEqual(t, list.Counts, AdoptionCounts{Unowned: 1, Contested: 1})
		assertEqual(t, list.Rows[0].Args, nil)
	}
}

func TestOnlyATaggingCommandIsAccepted(t *testing.T) {
	editCommand := func(old, replacement string) string { return strings.Replace(taggingCommand, old, replacement, 1) }
	for _, test := range []struct{ command, expectedReason string }{
		{taggingCommand + " --endpoint-url 'http://127.0.0.1:1'", ""},
		{editCommand("aws_vpc.a'", "aws_' 'Key=tofu-address-2,Value=vpc.a'"), ""},
		{taggingCommand + "; true", "needs a shell"},
		{taggingCommand + " $(true)", "needs a shell"},
		{taggingCommand + " 'open", "needs a shell"},
		{editCommand("aws", "sh"), "is not one of"},
		{editCommand("create-tags", "delete-vpc"), "is not one of"},
		{editCommand("'vpc-1'", "'vpc-2'"), "just this resource"},
		{editCommand("'vpc-1'", "'vpc-1' 'vpc-2'"), "just this resource"},
		{editCommand("--resources 'vpc-1' ", ""), "one resource and its tags"},
		{taggingCommand + " --resources 'vpc-1'", "repeats"},
		{editCommand("Value=prod", "Value=dev"), "just these two tags"},
		{editCommand("aws_vpc.a'", "aws_vpc.b'"), "just these two tags"},
		{editCommand(" --region", " 'Key=a,Value=b' --region"), "just these two tags"},
		{taggingCommand + " --profile 'admin'", "does not know"},
		{editCommand("create-tags", "create-tags stray"), "does not know"},
		{editCommand("'eu-west-1'", "''"), "region"},
		{taggingCommand + " --endpoint-url 'file://here'", "endpoint"},
	} {
		row := decodeAdoptable(t, newCandidate("aws_vpc.a", "vpc-1", test.command)).Rows[0]
		isValid := test.expectedReason == ""
		hasExpectedStatus := (row.Status == StatusAdoptable) == isValid && (row.Args != nil) == isValid
		if !hasExpectedStatus || !strings.Contains(row.Reason, test.expectedReason) {
			t.Errorf("%s: status %s, reason %q; expected %q", test.command, row.Status, row.Reason, test.expectedReason)
		}
	}
	// The CLI would read the first identity as a file, and the second address as two fields.
	for _, candidate := range []adoptionCandidate{
		newCandidate("aws_vpc.a", "file://a", editCommand("vpc-1", "file://a")),
		newCandidate("a,Key=b", "vpc-1", editCommand("aws_vpc.a", "a,Key=b")),
	} {
		assertEqual(t, decodeAdoptable(t, candidate).Rows[0].Status, StatusManualOnly)
	}
}

func TestSplitShellWordsAgreesWithAShell(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("a '\"\\$;é\n-*")
	var line string
	var expected []string
	for range 300 {
		word := ""
		for range random.IntN(8) {
			word += string(alphabet[random.IntN(len(alphabet))])
		}
		line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		expected = append(expected, word)
	}
	actual, _ := splitShellWords(line)
	assertEqual(t, actual, expected)
	shellOutput, err := exec.Command("sh", "-c", `printf '%s\0'`+line).Output()
	assertEqual(t, err, nil)
	assertEqual(t, strings.Join(actual, "\x00")+"\x00", string(shellOutput))
}

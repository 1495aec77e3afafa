package disclosure

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWithholdValues(t *testing.T) {
	vocabulary := Vocabulary{"topic_arn": true, "aws_s3_bucket": true, "logs": true}
	for _, test := range []struct{ message, expected string }{
		{`"topic_arn" (db-password-Zq81) is an invalid ARN: arn: invalid prefix`,
			`"topic_arn" (***) is an invalid ARN: arn: invalid prefix`},
		{`creating S3 Bucket (acme-logs): operation error S3: CreateBucket, https response error StatusCode: 403, ` +
			`RequestID: 17A2F0, api error AccessDenied: Access Denied`,
			`creating S3 Bucket (***): operation error S3: CreateBucket, https response error StatusCode: 403, ` +
				`RequestID: ***, api error AccessDenied: Access Denied`},
		{`NoSuchBucket: InvalidVpcID.NotFound, DBInstanceAlreadyExists, PERMISSION_DENIED, "invalid_grant"`, ""},
		{`Code="AuthorizationFailed" Message="The client 'bob' does not have authorization"`,
			`Code="AuthorizationFailed" Message="The client '***' does not have authorization"`},
		{`not authorized to perform: s3:GetObject on resource: arn:aws:s3:::acme/key`,
			`not authorized to perform: s3:GetObject on resource: ***`},
		{`dial tcp 10.0.0.7:5432: connect: connection refused`, `dial tcp ***: connect: connection refused`},
		{`aws_s3_bucket.logs[0] can't be read; run "tofu init" with version 1.13.2`, ""},
		{`OpenTofu requires reinitialization with "-reconfigure" or "-migrate-state"`, ""},
		{`expected one of "private", 'public' or ` + "`default`", `expected one of "***", '***' or ` + "`***`"},
		{`got hunter, 482913, bucket-secret, bUcket, SecretPassword, пароль and %$^&`,
			`got ***, ***, ***, ***, ***, *** and ***`},
		{`password=hunter2 status=403 "unterminated hunter2`, `password=*** status=403 "unterminated ***`},
	} {
		if test.expected == "" {
			test.expected = test.message
		}
		if actual := WithholdValues(test.message, vocabulary); actual != test.expected {
			t.Errorf("WithholdValues(%s)\n  actual: %s\nexpected: %s", test.message, actual, test.expected)
		}
	}
}

func TestWithholdValuesHidesGeneratedSecrets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const core = "Zq81xLm4"
		secret := rapid.StringMatching(`[!-~]{0,8}`+core+`[!-~]{0,8}`).Draw(t, "secret")
		formats := []string{`bad mode: X`, `got "X"`, `(X) is invalid`, `key=X`, `{"a":"X"}`}
		format := rapid.SampledFrom(formats).Draw(t, "format")
		if actual := WithholdValues(strings.Replace(format, "X", secret, 1), nil); strings.Contains(actual, core) {
			t.Fatalf("the result has the secret: %s", actual)
		}
	})
}

func TestReadVocabularyOmitsValues(t *testing.T) {
	directory := t.TempDir()
	for name, source := range map[string]string{
		"secret.auto.tfvars": "token = unquoted_secret\n",
		"main.tf": `resource "acme_db" "orders" {
			  passphrase = "literal_secret"
			  lifecycle {
			    precondition { error_message = "Quokkas need ${var.burrow}." }
			  }
			}
			module "private" { source = "git::https://url_secret@example.com/m" }`,
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	message := `Quokkas need var.burrow in acme_db.orders "passphrase": ` +
		`literal_secret, unquoted_secret, url_secret@example.com`
	expected := `Quokkas need var.burrow in acme_db.orders "passphrase": ***, ***, ***`
	if actual := WithholdValues(message, ReadVocabulary(directory)); actual != expected {
		t.Errorf("actual: %s\nexpected: %s", actual, expected)
	}
}

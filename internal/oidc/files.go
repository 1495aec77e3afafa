package oidc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/sluice-ci/sluice/ops/spec"
)

// TokenFiles writes token and credentials files that only the current user can read.
type TokenFiles struct {
	Source TokenSource
	// Dir can be shared by different identities, also concurrently.
	Dir string
	// RunID is part of the role session name, which appears in AWS's audit log.
	RunID int64
}

// Write writes new files for each cloud in auth, and returns the NAME=value pairs that make providers use them.
func (f TokenFiles) Write(ctx context.Context, auth spec.Auth) ([]string, error) {
	awsVariables, awsErr := f.writeAWSFiles(ctx, auth.AWS)
	gcpVariables, gcpErr := f.writeGCPFiles(ctx, auth.GCP)
	azureVariables, azureErr := f.writeAzureFiles(ctx, auth.Azure)
	if err := errors.Join(awsErr, gcpErr, azureErr); err != nil {
		return nil, err
	}
	// Drop the pairs with an empty value, so that a setting that auth omits does not clear the job's own variable.
	return slices.DeleteFunc(slices.Concat(awsVariables, gcpVariables, azureVariables), func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		return value == ""
	}), nil
}

// writeAWSFiles writes the token file for AWS, and returns the NAME=value pairs that make providers assume the role in
// aws. It does nothing if aws is nil.
func (f TokenFiles) writeAWSFiles(ctx context.Context, aws *spec.AWS) (environ []string, err error) {
	if aws == nil {
		return nil, nil
	}
	tokenPath, err := f.writeTokenFile(ctx, spec.AWSAudience)
	return []string{
		"AWS_ROLE_ARN=" + aws.Role,
		"AWS_WEB_IDENTITY_TOKEN_FILE=" + tokenPath,
		fmt.Sprintf("AWS_ROLE_SESSION_NAME=sluice-%d", f.RunID),
		"AWS_REGION=" + aws.Region,
		"AWS_DEFAULT_REGION=" + aws.Region,
	}, err
}

// writeAzureFiles writes the token file for Azure, and returns the NAME=value pairs that make providers sign in with
// the identity in azure. It does nothing if azure is nil.
func (f TokenFiles) writeAzureFiles(ctx context.Context, azure *spec.Azure) (environ []string, err error) {
	if azure == nil {
		return nil, nil
	}
	tokenPath, err := f.writeTokenFile(ctx, spec.AzureAudience)
	return []string{
		"ARM_USE_OIDC=true",
		"ARM_OIDC_TOKEN_FILE_PATH=" + tokenPath,
		"ARM_CLIENT_ID=" + azure.ClientID,
		"ARM_TENANT_ID=" + azure.TenantID,
		"ARM_SUBSCRIPTION_ID=" + azure.SubscriptionID,
	}, err
}

// externalAccount is Google's credentials file for workload identity federation.
type externalAccount struct {
	Type             string `json:"type"`
	Audience         string `json:"audience"`
	SubjectTokenType string `json:"subject_token_type"`
	TokenURL         string `json:"token_url"`
	ImpersonationURL string `json:"service_account_impersonation_url,omitempty"`
	Source           struct {
		File string `json:"file"`
	} `json:"credential_source"`
}

// writeGCPFiles writes the token file and the credentials file for gcp, and returns the NAME=value pairs that make
// providers use them. It does nothing if gcp is nil.
func (f TokenFiles) writeGCPFiles(ctx context.Context, gcp *spec.GCP) (environ []string, err error) {
	if gcp == nil {
		return nil, nil
	}
	account := externalAccount{
		Type:             "external_account",
		Audience:         "//iam.googleapis.com/" + gcp.Provider,
		SubjectTokenType: "urn:ietf:params:oauth:token-type:jwt",
		TokenURL:         "https://sts.googleapis.com/v1/token",
	}
	if gcp.ServiceAccount != "" {
		account.ImpersonationURL = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/" +
			url.PathEscape(gcp.ServiceAccount) + ":generateAccessToken"
	}
	account.Source.File, err = f.writeTokenFile(ctx, gcp.GetAudience())
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(account)
	if err != nil {
		return nil, err
	}
	path, err := f.replaceFile("gcp-"+computeShortHash(string(data))+".json", data)
	return []string{"GOOGLE_APPLICATION_CREDENTIALS=" + path, "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE=" + path}, err
}

// writeTokenFile requests a token for audience and writes it to that audience's file.
func (f TokenFiles) writeTokenFile(ctx context.Context, audience string) (path string, err error) {
	token, err := f.Source(ctx, audience)
	if err != nil {
		return "", wrapTokenError(audience, err)
	}
	return f.replaceFile("token-"+computeShortHash(audience)+".jwt", []byte(token))
}

// replaceFile writes data to the file called name in f.Dir, and returns the file's absolute path. A running provider
// may be reading the file, so the write is atomic, except on Windows, which has no atomic replacement.
func (f TokenFiles) replaceFile(name string, data []byte) (path string, err error) {
	path, err = filepath.Abs(filepath.Join(f.Dir, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, maybe.WriteFile(path, data, 0o600)
}

package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	stsTimeout = 10 * time.Second
	// metadataTimeout is short, because outside AWS nothing responds at the metadata address.
	metadataTimeout = time.Second
	// renewalMargin is how long before their expiry credentials are renewed.
	renewalMargin = time.Minute
)

var errNoCredentials = errors.New(
	"there are no AWS credentials; set the Op's auth, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

// machineVariables are the environment variables that select the identity for minio-go's [credentials.IAM]. That
// provider always reads them from this process's environment.
var machineVariables = []string{
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
}

// settingsProvider is the [credentials.Provider] for the identity that settings select. It replaces minio-go's chain,
// which reads this process's environment and falls back to anonymous requests. minio-go serializes its method calls.
type settingsProvider struct {
	settings Settings
	// expiresAt is zero for credentials that do not expire.
	expiresAt time.Time
}

func (p *settingsProvider) IsExpired() bool {
	return !p.expiresAt.IsZero() && time.Until(p.expiresAt) < renewalMargin
}

func (p *settingsProvider) Retrieve() (credentials.Value, error) {
	return p.RetrieveWithCredContext(&credentials.CredContext{})
}

func (p *settingsProvider) RetrieveWithCredContext(request *credentials.CredContext) (credentials.Value, error) {
	value, err := p.settings.retrieveCredentials(request.Context)
	if err == nil {
		p.expiresAt = value.Expiration
	}
	return value, err
}

// retrieveCredentials returns the credentials of the identity that s selects. If s also has a role to assume from the
// backend configuration, that identity assumes the role, and the result is the role's credentials.
func (s Settings) retrieveCredentials(ctx context.Context) (credentials.Value, error) {
	stsEndpoint, _, err := s.getEndpoint("STS")
	if err != nil {
		return credentials.Value{}, err
	}
	request := &credentials.CredContext{
		Context: ctx, Client: &http.Client{Timeout: stsTimeout}, Endpoint: stsEndpoint.String(),
	}
	base, err := s.retrieveBaseCredentials(request)
	if err != nil || s[assumeRoleARNKey] == "" {
		return base, err
	}
	role := credentials.STSAssumeRole{STSEndpoint: request.Endpoint, Options: credentials.STSAssumeRoleOptions{
		AccessKey:       base.AccessKeyID,
		SecretKey:       base.SecretAccessKey,
		SessionToken:    base.SessionToken,
		Location:        s.getRegion(),
		RoleARN:         s[assumeRoleARNKey],
		ExternalID:      s[externalIDKey],
		RoleSessionName: "sluice",
	}}
	return role.RetrieveWithCredContext(request)
}

// retrieveBaseCredentials returns credentials from the first source that s configures. It tries the sources in the same
// order as AWS's SDKs: static keys, web identity, profile, and then the container's or instance's role.
// request.Endpoint is the STS endpoint.
func (s Settings) retrieveBaseCredentials(request *credentials.CredContext) (credentials.Value, error) {
	if keyID, secretKey := s["AWS_ACCESS_KEY_ID"], s["AWS_SECRET_ACCESS_KEY"]; keyID != "" && secretKey != "" {
		return credentials.NewStaticV4(keyID, secretKey, s["AWS_SESSION_TOKEN"]).GetWithContext(request)
	}
	if roleARN, tokenFile := s["AWS_ROLE_ARN"], s["AWS_WEB_IDENTITY_TOKEN_FILE"]; roleARN != "" && tokenFile != "" {
		readToken := func() (*credentials.WebIdentityToken, error) {
			token, err := os.ReadFile(tokenFile)
			return &credentials.WebIdentityToken{Token: string(token)}, err
		}
		role := credentials.STSWebIdentity{
			STSEndpoint: request.Endpoint, RoleARN: roleARN, GetWebIDTokenExpiry: readToken,
		}
		return role.RetrieveWithCredContext(request)
	}
	value, err := s.retrieveProfileCredentials(request)
	if err == nil || s["AWS_PROFILE"] != "" {
		return value, err
	}
	return s.retrieveMachineCredentials(request)
}

// retrieveProfileCredentials returns the credentials of the profile AWS_PROFILE, or else of the default profile.
func (s Settings) retrieveProfileCredentials(request *credentials.CredContext) (credentials.Value, error) {
	profile := credentials.FileAWSCredentials{
		Filename: s["AWS_SHARED_CREDENTIALS_FILE"], Profile: cmp.Or(s["AWS_PROFILE"], "default"),
	}
	// If s and this process's environment select different files, name the default credentials file explicitly. Without
	// a Filename, minio-go would read the files that the process's environment selects.
	if profile.Filename == "" && !s.matchesProcessEnv("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE") {
		homeDir, err := os.UserHomeDir()
		if err != nil {
			return credentials.Value{}, fmt.Errorf("loading the AWS profile %q: %w", profile.Profile, err)
		}
		profile.Filename = filepath.Join(homeDir, ".aws", "credentials")
	}
	value, err := profile.RetrieveWithCredContext(request)
	if err != nil {
		return credentials.Value{}, fmt.Errorf("loading the AWS profile %q: %w", profile.Profile, err)
	}
	if value.AccessKeyID == "" {
		return credentials.Value{}, fmt.Errorf(
			`the AWS profile %q has no keys; export keys for it with "aws configure export-credentials"`,
			profile.Profile)
	}
	return value, nil
}

// retrieveMachineCredentials returns the credentials of the container's role, or else of the EC2 instance's role. It is
// the last source, so a failure usually means that this host is not in AWS and no credentials are configured.
func (s Settings) retrieveMachineCredentials(request *credentials.CredContext) (credentials.Value, error) {
	containerURI := cmp.Or(s["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"], s["AWS_CONTAINER_CREDENTIALS_FULL_URI"])
	isMetadataDisabled := strings.EqualFold(s["AWS_EC2_METADATA_DISABLED"], "true")
	if (isMetadataDisabled && containerURI == "") || !s.matchesProcessEnv(machineVariables...) {
		return credentials.Value{}, errNoCredentials
	}
	// Use the zero Transport, which ignores HTTP_PROXY, because the credential endpoints are local to the host.
	machine := credentials.IAM{Client: &http.Client{Timeout: metadataTimeout, Transport: &http.Transport{}}}
	value, err := machine.RetrieveWithCredContext(request)
	if err != nil {
		return credentials.Value{}, errNoCredentials
	}
	return value, nil
}

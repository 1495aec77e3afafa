package objectstore

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

// formatProfile returns a section of a shared credentials file.
func formatProfile(name, keyID string) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = secret\n", name, keyID)
}

func TestCredentialsComeOnlyFromSettings(t *testing.T) {
	// This server is both a container's credentials endpoint and an STS that denies every role.
	endpoint := startServer(t, func(response http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			const denial = "<Error><Code>AccessDenied</Code><Message>role denied</Message></Error>"
			http.Error(response, denial, http.StatusForbidden)
			return
		}
		fmt.Fprint(response, `{"AccessKeyId": "container-key", "SecretAccessKey": "secret"}`)
	})
	for name, value := range map[string]string{
		"HOME":                                   t.TempDir(),
		"AWS_ACCESS_KEY_ID":                      "process-key",
		"AWS_SECRET_ACCESS_KEY":                  "secret",
		"AWS_SHARED_CREDENTIALS_FILE":            writeTempFile(t, formatProfile("default", "process-profile-key")),
		"AWS_CONTAINER_CREDENTIALS_FULL_URI":     endpoint,
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "",
		"AWS_WEB_IDENTITY_TOKEN_FILE":            "",
		"AWS_ROLE_ARN":                           "",
	} {
		t.Setenv(name, value)
	}

	profiles := "AWS_SHARED_CREDENTIALS_FILE=" + writeTempFile(t,
		formatProfile("default", "default-key")+formatProfile("named", "named-key")+"[empty]\nregion = eu-west-1\n")
	container := "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + endpoint
	tokenFile := "AWS_WEB_IDENTITY_TOKEN_FILE=" + writeTempFile(t, "token")
	const noCredentials = "there are no AWS credentials"
	for name, test := range map[string]struct {
		environ                      []string
		expectedKeyID, expectedError string
	}{
		"nothing":            {[]string{"AWS_SHARED_CREDENTIALS_FILE="}, "", noCredentials},
		"keys and a profile": {[]string{"AWS_ACCESS_KEY_ID=key", profiles}, "key", ""},
		"named profile":      {[]string{profiles, "AWS_PROFILE=named"}, "named-key", ""},
		"default profile":    {[]string{profiles, container}, "default-key", ""},
		"container":          {[]string{container}, "container-key", ""},
		"another container":  {[]string{container + "/other"}, "", noCredentials},
		"denied role":        {[]string{"AWS_ROLE_ARN=plan", tokenFile, profiles}, "", "role denied"},
		"unknown profile":    {[]string{profiles, container, "AWS_PROFILE=unknown"}, "", `profile "unknown"`},
		"empty profile":      {[]string{profiles, container, "AWS_PROFILE=empty"}, "", "has no keys"},
	} {
		t.Run(name, func(t *testing.T) {
			settings := newSettings(t, endpoint, append([]string{"AWS_ACCESS_KEY_ID="}, test.environ...)...)
			actual, err := settings.retrieveCredentials(t.Context())
			if actual.AccessKeyID != test.expectedKeyID {
				t.Errorf("the key ID is %q with the error %v, expected %q", actual.AccessKeyID, err, test.expectedKeyID)
			}
			if test.expectedError != "" {
				expectError(t, err, test.expectedError)
			}
		})
	}
}

func TestCredentialsAreRenewedBeforeTheyExpire(t *testing.T) {
	for expiresAt, expected := range map[time.Time]bool{
		{}: false, time.Now().Add(time.Hour): false, time.Now().Add(renewalMargin / 2): true,
	} {
		if actual := (&settingsProvider{expiresAt: expiresAt}).IsExpired(); actual != expected {
			t.Errorf("IsExpired is %t for the expiry time %s, expected %t", actual, expiresAt, expected)
		}
	}
}

func TestBackendIdentityReplacesTheEnvironments(t *testing.T) {
	settings := newSettings(t, "", "AWS_ROLE_ARN=op-role", "AWS_REGION=us-west-2", "AWS_S3_ENDPOINT=legacy.invalid")
	settings.WithBackendConfig(map[string]string{"profile": "state", "region": "eu-west-1", "role_arn": "state-role"})
	for key, expected := range map[string]string{
		"AWS_ACCESS_KEY_ID": "", "AWS_ROLE_ARN": "", "AWS_PROFILE": "state", "AWS_REGION": "eu-west-1",
		"AWS_ENDPOINT_URL_S3": "legacy.invalid", assumeRoleARNKey: "state-role",
	} {
		if settings[key] != expected {
			t.Errorf("%s is %q, expected %q", key, settings[key], expected)
		}
	}
}
